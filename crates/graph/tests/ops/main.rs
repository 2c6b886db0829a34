//! Every op of the table, on the calls that `cases.py` lists and `record.py` has run on CNTK 2.7.

mod agreement;
mod any_input;
mod bad_input;
mod behaviour;
mod case;
mod derivatives;
mod dice;
