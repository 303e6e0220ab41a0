//! The integration tests, as one binary so that they link once.

mod c_export;
mod campaign;
mod cli;
mod files;
mod findings;
mod generator;
mod integration;
mod model;
mod record;
mod reports;
mod shrink;
mod support;
mod validator;
