from envvars.models.head import Head
from envvars.models.receipt import Receipt
from envvars.models.revision import Revision
from envvars.models.variable import Variable

__all__ = ["Head", "Receipt", "Revision", "Variable"]
