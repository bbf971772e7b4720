//! The look of the tables that `ur` prints: columns two spaces apart, with no borders.

pub(crate) use comfy_table::CellAlignment as Align;
use comfy_table::{Table, presets};

/// The rows under their headings, a line each. With no rows there are no headings either.
pub(crate) fn table(
    columns: &[(&str, Align)],
    rows: impl Iterator<Item = impl Into<Vec<String>>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(columns.iter().map(|(heading, _)| heading));
    table.add_rows(rows.map(Into::<Vec<String>>::into));
    for (column, &(_, align)) in table.column_iter_mut().zip(columns) {
        column.set_padding((0, 2)).set_cell_alignment(align);
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" }
}
