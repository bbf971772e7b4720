//! The macros that declare oneAPI's types and constants. In a test build each also records its
//! declarations as data, from which `header` makes the C header.

macro_rules! enums {
    ($($name:ident { $($member:ident = $value:expr,)* })*) => {
        $(
            pub type $name = u32;
            pub const $name: super::Enumeration =
                super::Enumeration(stringify!($name), &[$((stringify!($member), $member)),*]);
            $(pub const $member: u32 = $value;)*
        )*

        #[cfg(test)]
        pub(super) const ENUMERATIONS: &[super::Enumeration] = &[$($name),*];
    };
}

macro_rules! aliases {
    ($($name:ident = $type:ty;)*) => {
        $(pub type $name = $type;)*

        #[cfg(test)]
        pub(super) const ALIASES: &[(&str, &str)] = &[$((stringify!($name), stringify!($type))),*];
    };
}

macro_rules! handles {
    ($($name:ident)*) => {
        $(
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name(pub(crate) *const std::ffi::c_void);
        )*

        #[cfg(test)]
        pub(super) const HANDLES: &[&str] = &[$(stringify!($name)),*];
    };
}

macro_rules! callbacks {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        $(pub type $name = Option<unsafe extern "C" fn($($parameter: $type),*)>;)*

        #[cfg(test)]
        pub(super) const CALLBACKS: &[super::header::Signature] =
            &[$((stringify!($name), &[$((stringify!($parameter), stringify!($type))),*])),*];
    };
}

macro_rules! records {
    ($($keyword:ident $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[expect(missing_debug_implementations, reason = "a union has no value to show")]
            pub $keyword $name { $(pub $field: $type),* }
        )*

        #[cfg(test)]
        pub(super) const RECORDS: &[super::header::Record] = &[$(super::header::Record {
            keyword: stringify!($keyword),
            name: stringify!($name),
            layout: std::alloc::Layout::new::<$name>(),
            fields: &[$((stringify!($field), stringify!($type), std::mem::offset_of!($name, $field))),*],
        }),*];
    };
}

pub(super) use {aliases, callbacks, enums, handles, records};
