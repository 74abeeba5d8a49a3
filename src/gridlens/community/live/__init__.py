"""What a watch that never ends needs besides the alarms: rows put in order, and a state that outlasts a crash."""
