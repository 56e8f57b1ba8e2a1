from .image_folder import load_image_folder as load_image_folder
from .regions import ImageRegions as ImageRegions
from .symbolic import SymbolicDynamics as SymbolicDynamics
from .wavelets import WaveletViews as WaveletViews
