//! The decisions of Howdah's JobTracker, as a state machine.
