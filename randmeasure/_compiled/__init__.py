"""Objects in compiled code.

Compiled code sees the attrs fields of a `Compilable` and calls its plain Python methods directly, so an algorithm
that is written once is specialized to each combination of parts. `bind` is the way in from Python.
"""

from randmeasure._compiled.binding import bind
from randmeasure._compiled.layout import NOT_COMPILED, Callback, Compilable

__all__ = ["NOT_COMPILED", "Callback", "Compilable", "bind"]
