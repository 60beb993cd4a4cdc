"""Playing episodes, and what their returns say."""
