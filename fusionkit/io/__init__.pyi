from .atomic import atomic_path as atomic_path
from .dataset import Dataset as Dataset
from .dataset import KeyColumns as KeyColumns
from .options import ReadOptions as ReadOptions
from .reading import read_batches as read_batches
from .reading import read_data as read_data
