"""What all indicators share."""


class Indicator:
    def __repr__(self) -> str:
        """Its readings, for a debugger."""
        values = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        shown = (f"{name}={value}" for name, value in values.items() if not callable(value))
        return f"{type(self).__name__}({', '.join(shown)})"
