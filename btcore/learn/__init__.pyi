from .seeds import train_seeds as train_seeds
from .settings import EIIESettings as EIIESettings
from .settings import Settings as Settings
from .training import train as train
