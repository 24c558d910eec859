//! Event series and their features.

use crate::{Archive, ExploreOptions, Result, Rows};

impl Archive {
    /// Cuts a stream of either kind into a series of events, and describes each by features. The rows are
    /// `entity,start,end,rows,total` and the features, unless [`ExploreOptions::cluster`] asks for more.
    ///
    /// [`Session::explore`](crate::Session::explore) does the same, and keeps decoded columns for the next call.
    ///
    /// ```
    /// use markhive::arrow::{array::AsArray, datatypes::Float64Type};
    /// use markhive::{Archive, ExploreOptions, IngestOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("water.csv");
    /// std::fs::write(&file, "time,room,litres\n2026-03-02 07:00,bath,40.0\n2026-03-04 08:00,kitchen,2.5")?;
    /// let archive = Archive::at(folder.path().join("home.hive"));
    /// archive.ingest("water", &IngestOptions { files: vec![file], ..IngestOptions::default() })?;
    ///
    /// let (by, measure) = (vec!["room".to_owned()], Some("sum(litres)".to_owned()));
    /// let options = ExploreOptions { by, measure, ..ExploreOptions::default() };
    /// let days = archive.explore("water", "SIZE 1d STREAM START '2026-03-02'", &options)?.into_batch()?;
    /// assert_eq!(days["room=kitchen"].as_primitive::<Float64Type>().values(), &[0.0, 0.0, 2.5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn explore(&self, stream: &str, series: &str, options: &ExploreOptions) -> Result<Rows> {
        markhive_sql::explore(&self.archive, stream, series, options, &self.context)
    }
}
