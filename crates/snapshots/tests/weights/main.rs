mod damage;
mod faults;
mod history;
mod model;
mod support;
