"""The parts from which every study builds its scenarios: chips, panels, splits and maps."""
