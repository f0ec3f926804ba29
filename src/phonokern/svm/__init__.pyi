from . import kernels as kernels
from .svc import SVC as SVC
