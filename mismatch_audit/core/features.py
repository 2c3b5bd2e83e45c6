"""`extract_features`: a network's features of any images, through the store."""

import numpy as np

from mismatch_audit.core.options.shared import FeatureOptions
from mismatch_audit.data.formats.memory import image_set
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes


@takes(FeatureOptions)
def extract_features(options: FeatureOptions) -> np.ndarray:
    """The (N, d) float32 features of uint8 NHWC images, or of a list of images that differ in size."""
    source, images = FeatureSource(options), image_set(options.images)
    if not len(images):
        raise AuditError("There are no images to extract features from.")
    return Measurements(images, source).features(np.arange(len(images)))
