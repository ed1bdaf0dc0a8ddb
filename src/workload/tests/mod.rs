mod against_model;
mod model_store;
