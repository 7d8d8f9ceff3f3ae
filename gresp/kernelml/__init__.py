"""KernelML: a derivative-free optimizer for a loss that scores many candidates at once."""

from gresp.kernelml import region_estimator, samplers
from gresp.kernelml.data import KernelMLData
from gresp.kernelml.optimizer import KernelML
from gresp.kernelml.samplers import SAMPLERS

__all__ = ["SAMPLERS", "KernelML", "KernelMLData", "region_estimator", "samplers"]
