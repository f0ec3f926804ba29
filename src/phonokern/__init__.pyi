from . import svm as svm
from .core.errors import PhonokernError as PhonokernError
