"""How many genes would further sequencing find in two libraries of Naegleria gruberi?"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import randmeasure as rm

MODELS = {"DP": rm.DirichletProcess, "PY": rm.PitmanYorProcess, "NGG": rm.NormalizedGeneralizedGamma}

figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained", sharey=True)
for ax, (library, reads) in zip(axes, rm.datasets.naegleria().items(), strict=True):
    n, curves = reads.sum(), {}
    print(f"{library}: {len(reads)} genes in {n} reads, {np.sum(reads == 1)} of them read once")
    print("  model  log likelihood  expected singletons  coverage  new genes in as many reads again (90%)")
    for name, model in MODELS.items():
        process = model.fit(reads)
        new = process.new_clusters(reads, m=n)
        print(
            f"  {name:5}  {process.log_eppf(reads):14.1f}  {process.expected_size_counts(n)[0]:19.0f}"
            f"  {process.sample_coverage(reads):8.3f}  {new.mean():.1f} {new.interval(0.9)}"
        )
        curves[name] = process.growth_curve(np.arange(31) * n // 10, reads)
    del curves["NGG"]  # it lies on the Pitman–Yor curve
    rm.plot.growth_curves(curves, ax=ax).set(title=f"{library} library", xlabel="reads", ylabel="genes")

Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/naegleria.png")
