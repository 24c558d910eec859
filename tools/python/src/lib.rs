//! `markhive._markhive`, the extension module. The typed Python in `../markhive` is its only caller.

mod archive;
mod arrays;
mod batches;
mod column;
mod command;
mod errors;
mod explore;
mod fork;
mod job;
mod keywords;
mod model;
mod notices;
mod options;
mod partition;
mod portal;
mod series;
mod server;
mod ship;
mod stream;
mod table;
mod watch;
mod worker;

use pyo3::prelude::*;

#[pymodule]
fn _markhive(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<archive::Archive>()?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<partition::Partitioned>()?;
    module.add_class::<partition::Pin>()?;
    module.add_class::<portal::Portal>()?;
    module.add_class::<series::Series>()?;
    module.add_class::<server::Server>()?;
    module.add_class::<stream::Stream>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<watch::Watch>()?;
    module.add_function(wrap_pyfunction!(command::command, module)?)?;
    module.add_function(wrap_pyfunction!(command::demo, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::import_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::infer_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(explore::cluster, module)?)?;
    module.add_function(wrap_pyfunction!(explore::explore, module)?)?;
    module.add_function(wrap_pyfunction!(partition::limit_threads, module)?)?;
    module.add_function(wrap_pyfunction!(partition::merge_tables, module)?)?;
    module.add_function(wrap_pyfunction!(partition::run_unit, module)?)?;
    module.add_function(wrap_pyfunction!(series::arrow_file, module)?)?;
    module.add_function(wrap_pyfunction!(series::read_columns, module)?)?;
    module.add_function(wrap_pyfunction!(ship::buffers, module)?)?;
    module.add_function(wrap_pyfunction!(ship::ship, module)?)?;
    Ok(())
}
