"""What spirula raises. A message shows the line of the program that it is about."""


class Error(Exception):
    """The base of all of spirula's errors."""

    position: tuple[str, int, int] | None = None
    """The file, line and column that it is about, if any."""


class InvalidIrError(Error):
    """The text does not parse, or the module does not verify."""


class UnsupportedError(Error):
    """The program is valid, but cannot be compiled for this target or run on this device."""


class InvalidArgumentError(Error, ValueError):
    """A name, an argument or a launch size does not fit the program."""


class FaultError(Error):
    """The running program went wrong, as by a division by zero or a failed assertion."""


class OutOfBoundsError(FaultError, IndexError):
    """The running program accessed memory outside a buffer."""


class StackOverflowError(FaultError):
    """The running program's calls nest too deeply."""


class OutOfMemoryError(Error, MemoryError):
    """The system, the device or the memory limit has no room."""


class CancelledError(Error):
    """Ctrl-C stopped a call on the main thread while this one ran."""


class TimedOutError(Error, TimeoutError):
    """The call ran past its time limit."""


class HostFunctionError(Error):
    """A Python function that the program called failed. Its own exception is the cause."""


class DeviceLostError(Error):
    """The device and all its buffers are lost."""
