"""The topics of SciPy's documentation, with each function's docstring as a document."""

import inspect
import re
from collections import Counter
from pathlib import Path

from scipy import cluster, integrate, interpolate, linalg, ndimage, optimize, signal

import randmeasure as rm

modules = cluster.hierarchy, integrate, interpolate, linalg, ndimage, optimize, signal
texts = {name: inspect.getdoc(getattr(module, name)) or "" for module in modules for name in module.__all__}
tokens = {name: re.findall("[a-z]{4,}", text.split("Parameters\n")[0].lower()) for name, text in texts.items()}
spread = Counter(word for words in tokens.values() for word in set(words))
kept = {name: [word for word in words if 3 <= spread[word] <= 60] for name, words in tokens.items()}
documents = list(kept.values())

fit = rm.TopicModel(topic_prior=0.1).fit([each for i, each in enumerate(documents) if i % 10], rng=0)
print(fit)
print(f"held-out perplexity: {fit.perplexity(documents[::10]):.0f}, of {len(fit.vocabulary)} words")
(proportions,) = fit.transform([["design", "digital", "lowpass", "filter"]])
print(f"a new document is {proportions.max():.0%} about", *fit.top_words(5)[proportions.argmax()])

Path("figures").mkdir(exist_ok=True)
rm.plot.top_words(fit)[0].figure.savefig("figures/topics.png", dpi=90)
