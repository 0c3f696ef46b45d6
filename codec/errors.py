"""The errors that bad input raises. These are ValueErrors, and their text is fit to show to a user."""


class CloudError(ValueError):
    """A point cloud, or the file that should hold one, cannot be used."""


class EmptyCloudError(CloudError):
    """A well-formed cloud or file has no finite point."""


class SettingsError(ValueError):
    """The settings contradict each other, or ask for what cannot be done."""


class CorruptFileError(ValueError):
    """The bytes are not a whole, unaltered .vpc file."""


class NewerVersionError(ValueError):
    """A later release wrote this .vpc file."""


class ModelError(ValueError):
    """The weights cannot be loaded, or are not the ones that a .vpc file names."""


class TooLargeError(ValueError):
    """The work cannot fit in this machine's memory."""


def describe_missing_module(error: ModuleNotFoundError) -> str:
    """What to install, for the libraries that `bootstrap.py --codec-only` leaves out."""
    return f"{error.name} is not installed; run python3 bootstrap.py without --codec-only, or pip install the project"
