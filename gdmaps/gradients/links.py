"""Links: how a target is encoded for a regressor, and how the regressor's values are read back.

A link's `lift` is the part of a row's position that the target supplies to the graph.
"""

from gdmaps.gradients.outputs import Outputs
from gdmaps.gradients.softmax import Softmax

Link = Softmax | Outputs
