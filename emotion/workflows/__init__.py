"""What each verb does, from its settings to its run folder."""
