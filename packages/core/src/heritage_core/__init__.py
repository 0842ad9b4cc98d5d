"""Photos, regions, findings, datasets and taxonomies for documenting architectural heritage."""

from heritage_core.conformance import check_model
from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.coco_writer import CocoWriter
from heritage_core.datasets.dataset import Dataset, Sample
from heritage_core.datasets.opening import load_dataset
from heritage_core.datasets.proposals import StoredRegions
from heritage_core.datasets.writing import write_class_folders, write_coco, write_yolo
from heritage_core.detections import from_detections, to_detections
from heritage_core.errors import (
    DatasetError,
    HeritageError,
    ModelError,
    OutputError,
    PhotoError,
    SettingsError,
    TaxonomyError,
)
from heritage_core.findings import Finding, Findings, Kind, Reason, Status
from heritage_core.geometry.boxes import Box, box_containment, box_iou
from heritage_core.geometry.masks import Mask
from heritage_core.geometry.regions import Region
from heritage_core.model_card import ModelCard
from heritage_core.photos.exif import Position
from heritage_core.photos.folders import find_photos, name_photos
from heritage_core.photos.photo import Photo, PhotoSource, Pixels, load_photo, photo_header
from heritage_core.protocols import (
    ClassifierChooser,
    CropClassifier,
    Finder,
    FunctionClassifier,
    FunctionProposer,
    HasFamilies,
    Identified,
    Judge,
    Labelled,
    PictureClassifier,
    Proposer,
    Recognizer,
)
from heritage_core.runtime.cache import ArrayCache
from heritage_core.runtime.folder_loop import FolderRun, classify_folder, find_in_folder
from heritage_core.taxonomy import Label, Taxonomy, Term

__version__ = "0.1.0"

__all__ = [
    "Annotation",
    "ArrayCache",
    "Box",
    "ClassifierChooser",
    "CocoWriter",
    "CropClassifier",
    "Dataset",
    "DatasetError",
    "Finder",
    "Finding",
    "Findings",
    "FolderRun",
    "FunctionClassifier",
    "FunctionProposer",
    "HasFamilies",
    "HeritageError",
    "Identified",
    "Judge",
    "Kind",
    "Label",
    "Labelled",
    "Mask",
    "ModelCard",
    "ModelError",
    "OutputError",
    "Photo",
    "PhotoError",
    "PhotoSource",
    "PictureClassifier",
    "Pixels",
    "Position",
    "Proposer",
    "Reason",
    "Recognizer",
    "Region",
    "Sample",
    "SettingsError",
    "Status",
    "StoredRegions",
    "Taxonomy",
    "TaxonomyError",
    "Term",
    "box_containment",
    "box_iou",
    "check_model",
    "classify_folder",
    "find_in_folder",
    "find_photos",
    "from_detections",
    "load_dataset",
    "load_photo",
    "name_photos",
    "photo_header",
    "to_detections",
    "write_class_folders",
    "write_coco",
    "write_yolo",
]
