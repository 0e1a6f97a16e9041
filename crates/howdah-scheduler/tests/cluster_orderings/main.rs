//! Plays a cluster's faults to the scheduler at awkward moments.

mod losses;
mod placement;
mod restarts;
mod stage;
