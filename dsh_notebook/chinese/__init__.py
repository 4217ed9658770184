"""Getting reasoning into Simplified Chinese: steering, detection, conversion and translation."""
