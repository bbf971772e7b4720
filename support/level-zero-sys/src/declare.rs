//! The macros that declare constants, structures and functions.
//!
//! In a test build each also lists what it declared, so that `header` can compare that with `ze_api.h`.

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub const $name: u32 = $value;)*

        #[cfg(test)]
        pub(crate) const VALUES: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

/// Declares structures. The default of each is all zeros, except for the `stype` after its name.
macro_rules! structures {
    ($($name:ident $(= $stype:ident)? { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug)]
            pub struct $name { $(pub $field: $type),* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: the fields are integers and raw pointers, for which zero is valid.
                    let zeros: Self = unsafe { std::mem::zeroed() };
                    $(let zeros = Self { stype: crate::$stype, ..zeros };)?
                    zeros
                }
            }
        )*

        #[cfg(test)]
        pub(crate) const LAYOUTS: &[crate::header::Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*],
        )),*];
    };
}

macro_rules! functions {
    ($($name:ident($($type:ty),* $(,)?);)*) => {
        /// The open loader and its functions, each of which returns a `ze_result_t`.
        ///
        /// ```
        /// if let Ok(loader) = level_zero_sys::Loader::open() {
        ///     // SAFETY: the call takes no pointer.
        ///     let has_driver = unsafe { (loader.zeInit)(0) } == level_zero_sys::ZE_RESULT_SUCCESS;
        ///     println!("a driver was found: {has_driver}");
        /// }
        /// ```
        #[derive(Debug)]
        pub struct Loader {
            $(pub $name: unsafe extern "C" fn($($type),*) -> ze_result_t,)*
            _library: Library,
        }

        impl Loader {
            /// Looks up each function. The error is the name of one that `library` lacks.
            fn new(library: Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the type is the header's, and the library stays open beside it.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,)*
                    _library: library,
                })
            }
        }

        #[cfg(test)]
        pub(crate) const SIGNATURES: &[(&str, &[&str])] =
            &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

pub(crate) use {constants, functions, structures};
