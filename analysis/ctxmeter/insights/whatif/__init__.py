"""What each strategy would have saved on the recorded calls, and at what harm."""
