use time::{format_description::well_known::Rfc3339, OffsetDateTime};

fn main() -> Result<(), time::error::Format> {
    println!("{}", OffsetDateTime::now_utc().format(&Rfc3339)?);
    Ok(())
}
