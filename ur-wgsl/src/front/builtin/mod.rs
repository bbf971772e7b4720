//! The operators and built-in functions, with their names and signatures. The parser and `check`
//! look them up here. `constant` and `lower` give each its meaning.

mod overload;
mod special;

use overload::Pattern::{self, *};
use overload::Shape::*;
pub(super) use overload::Signature;
use overload::{C, K, N, Overload, R};

use super::types::Scalar::{self, *};
use super::types::Type;

// The types that `T` may be in an overload. An abstract number takes the first that it converts to.
const BOOLS: &[Scalar] = &[Bool];
const FLOATS: &[Scalar] = &[AbstractFloat, F32, F16, F64];
const INTEGERS: &[Scalar] = &[AbstractInt, I32, U32, I64, U64];
const SIGNED: &[Scalar] = &[AbstractInt, I32, I64, AbstractFloat, F32, F16, F64];
const NUMBERS: &[Scalar] = &[AbstractInt, I32, U32, I64, U64, AbstractFloat, F32, F16, F64];
const BITS: &[Scalar] = &[Bool, AbstractInt, I32, U32, I64, U64];
const SCALARS: &[Scalar] = &[Bool, AbstractInt, I32, U32, I64, U64, AbstractFloat, F32, F16, F64];
const CONCRETE_INTEGERS: &[Scalar] = &[I32, U32, I64, U64];
const CONCRETE_NUMBERS: &[Scalar] = &[I32, U32, I64, U64, F32, F16, F64];
const ATOMICS: &[Scalar] = &[I32, U32, I64, U64, F32];

/// `T`.
const ONE: Pattern = Generic(Size(1));
/// `T` or `vecN<T>`.
const ANY: Pattern = Generic(ScalarOrVector);
/// `vecN<T>`.
const VECTOR: Pattern = Generic(Vector(N));
/// `matCxR<T>`.
const MATRIX: Pattern = Generic(Matrix(C, R));
const BOOL: Pattern = Fixed(Size(1), Bool);
const WORD: Pattern = Fixed(Size(1), U32);

/// Overloads, each written as: the types for `T`, the parameters, and the result.
macro_rules! overloads {
    ($($scalars:expr, ($($parameter:expr),*) => $result:expr);* $(;)?) => {
        &[$(Overload { scalars: $scalars, parameters: &[$($parameter),*], result: $result }),*]
    };
}

/// The overload of a function with no `T`.
macro_rules! only {
    (($($parameter:expr),*) => $result:expr) => { overloads![BOOLS, ($($parameter),*) => $result] };
}

/// Declares [`Builtin`] from groups of functions, each with a kind and the overloads that it shares.
macro_rules! builtins {
    ($($kind:ident [$($variant:ident $name:literal),* $(,)?] $overloads:expr;)*) => {
        /// An operator or a built-in function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin { $($($variant,)*)* }

        impl Builtin {
            /// The function with this name.
            #[expect(unreachable_patterns, reason = "two operators are written `-`")]
            pub(super) fn named(name: &str) -> Option<Self> {
                match name { $($($name => Some(Self::$variant),)*)* _ => None }
            }

            pub(crate) fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            pub(crate) fn kind(self) -> Kind {
                match self { $($(Self::$variant)|* => Kind::$kind,)* }
            }

            fn overloads(self) -> &'static [Overload] {
                match self { $($(Self::$variant)|* => $overloads,)* }
            }
        }
    };
}

/// What the rules of the language need to know of a built-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Operator,
    /// A function that constant expressions may call.
    Pure,
    /// Asks for the size of an array or a texture.
    Query,
    Atomic,
    /// Waits for the whole workgroup.
    Barrier,
    /// Takes the whole subgroup, and gives all its items the same result.
    SubgroupUniform,
    /// Takes the whole subgroup, and may give each item another result.
    Subgroup,
    Cooperative,
    /// Reads or writes a texture.
    Texture,
    /// Needs the neighbouring fragments, so only a fragment function can call it.
    Derivative,
    /// Prints on the host.
    Print,
}

/// The signatures of a group with no overloads are in `special`.
const SPECIAL: &[Overload] = &[];

builtins! {
    Operator [Add "+", Subtract "-"] overloads![
        NUMBERS, (ANY, ANY) => ANY;
        NUMBERS, (VECTOR, ONE) => VECTOR;
        NUMBERS, (ONE, VECTOR) => VECTOR;
        FLOATS, (MATRIX, MATRIX) => MATRIX;
    ];
    Operator [Multiply "*"] overloads![
        NUMBERS, (ANY, ANY) => ANY;
        NUMBERS, (VECTOR, ONE) => VECTOR;
        NUMBERS, (ONE, VECTOR) => VECTOR;
        FLOATS, (MATRIX, ONE) => MATRIX;
        FLOATS, (ONE, MATRIX) => MATRIX;
        FLOATS, (MATRIX, Generic(Vector(C))) => Generic(Vector(R));
        FLOATS, (Generic(Vector(R)), MATRIX) => Generic(Vector(C));
        FLOATS, (Generic(Matrix(K, R)), Generic(Matrix(C, K))) => MATRIX;
    ];
    Operator [Divide "/", Remainder "%"] overloads![
        NUMBERS, (ANY, ANY) => ANY;
        NUMBERS, (VECTOR, ONE) => VECTOR;
        NUMBERS, (ONE, VECTOR) => VECTOR;
    ];
    Operator [Equal "==", NotEqual "!="] overloads![SCALARS, (ANY, ANY) => Fixed(ScalarOrVector, Bool)];
    Operator [Less "<", LessEqual "<=", Greater ">", GreaterEqual ">="]
        overloads![NUMBERS, (ANY, ANY) => Fixed(ScalarOrVector, Bool)];
    Operator [And "&", Or "|"] overloads![BITS, (ANY, ANY) => ANY];
    Operator [Xor "^"] overloads![INTEGERS, (ANY, ANY) => ANY];
    Operator [ShiftLeft "<<", ShiftRight ">>"]
        overloads![INTEGERS, (ANY, Fixed(ScalarOrVector, U32)) => ANY];
    Operator [LogicalAnd "&&", LogicalOr "||"] only![(BOOL, BOOL) => BOOL];
    Operator [Negate "-"] overloads![SIGNED, (ANY) => ANY];
    Operator [Not "!"] overloads![BOOLS, (ANY) => ANY];
    Operator [Complement "~"] overloads![INTEGERS, (ANY) => ANY];

    Pure [Bitcast "bitcast"] SPECIAL;
    Pure [All "all", Any "any"] overloads![BOOLS, (ANY) => ONE];
    Pure [Select "select"] overloads![
        SCALARS, (ANY, ANY, BOOL) => ANY;
        SCALARS, (VECTOR, VECTOR, Fixed(Vector(N), Bool)) => VECTOR;
    ];
    Pure [Abs "abs"] overloads![NUMBERS, (ANY) => ANY];
    Pure [Sign "sign"] overloads![SIGNED, (ANY) => ANY];
    Pure [Min "min", Max "max"] overloads![NUMBERS, (ANY, ANY) => ANY];
    Pure [Clamp "clamp"] overloads![NUMBERS, (ANY, ANY, ANY) => ANY];
    Pure [
        Acos "acos", Acosh "acosh", Asin "asin", Asinh "asinh", Atan "atan", Atanh "atanh",
        Ceil "ceil", Cos "cos", Cosh "cosh", Degrees "degrees", Exp "exp", Exp2 "exp2",
        Floor "floor", Fract "fract", InverseSqrt "inverseSqrt", Log "log", Log2 "log2",
        Radians "radians", Round "round", Saturate "saturate", Sin "sin", Sinh "sinh", Sqrt "sqrt",
        Tan "tan", Tanh "tanh", Trunc "trunc",
    ] overloads![FLOATS, (ANY) => ANY];
    Pure [Atan2 "atan2", Pow "pow", Step "step"] overloads![FLOATS, (ANY, ANY) => ANY];
    Pure [Fma "fma", Smoothstep "smoothstep"] overloads![FLOATS, (ANY, ANY, ANY) => ANY];
    Pure [Mix "mix"] overloads![
        FLOATS, (ANY, ANY, ANY) => ANY;
        FLOATS, (VECTOR, VECTOR, ONE) => VECTOR;
    ];
    Pure [Ldexp "ldexp"] overloads![FLOATS, (ANY, Fixed(ScalarOrVector, I32)) => ANY];
    Pure [Frexp "frexp"] overloads![FLOATS, (ANY) => ResultOf("frexp")];
    Pure [Modf "modf"] overloads![FLOATS, (ANY) => ResultOf("modf")];
    Pure [QuantizeToF16 "quantizeToF16"] overloads![&[F32], (ANY) => ANY];

    Pure [Dot "dot"] overloads![NUMBERS, (VECTOR, VECTOR) => ONE];
    Pure [Length "length"] overloads![FLOATS, (ANY) => ONE];
    Pure [Distance "distance"] overloads![FLOATS, (ANY, ANY) => ONE];
    Pure [Normalize "normalize"] overloads![FLOATS, (VECTOR) => VECTOR];
    Pure [Cross "cross"] overloads![FLOATS, (Generic(Size(3)), Generic(Size(3))) => Generic(Size(3))];
    Pure [Reflect "reflect"] overloads![FLOATS, (VECTOR, VECTOR) => VECTOR];
    Pure [Refract "refract"] overloads![FLOATS, (VECTOR, VECTOR, ONE) => VECTOR];
    Pure [FaceForward "faceForward"] overloads![FLOATS, (VECTOR, VECTOR, VECTOR) => VECTOR];
    Pure [Transpose "transpose"] overloads![FLOATS, (MATRIX) => Generic(Matrix(R, C))];
    Pure [Determinant "determinant"] overloads![FLOATS, (Generic(Matrix(C, C))) => ONE];

    Pure [
        CountLeadingZeros "countLeadingZeros", CountOneBits "countOneBits",
        CountTrailingZeros "countTrailingZeros", FirstLeadingBit "firstLeadingBit",
        FirstTrailingBit "firstTrailingBit", ReverseBits "reverseBits",
    ] overloads![CONCRETE_INTEGERS, (ANY) => ANY];
    Pure [ExtractBits "extractBits"] overloads![CONCRETE_INTEGERS, (ANY, WORD, WORD) => ANY];
    Pure [InsertBits "insertBits"] overloads![CONCRETE_INTEGERS, (ANY, ANY, WORD, WORD) => ANY];
    Pure [Dot4U8Packed "dot4U8Packed"] only![(WORD, WORD) => WORD];
    Pure [Dot4I8Packed "dot4I8Packed"] only![(WORD, WORD) => Fixed(Size(1), I32)];
    Pure [Pack4x8snorm "pack4x8snorm", Pack4x8unorm "pack4x8unorm"]
        only![(Fixed(Size(4), F32)) => WORD];
    Pure [Pack2x16snorm "pack2x16snorm", Pack2x16unorm "pack2x16unorm", Pack2x16float "pack2x16float"]
        only![(Fixed(Size(2), F32)) => WORD];
    Pure [Pack4xI8 "pack4xI8", Pack4xI8Clamp "pack4xI8Clamp"] only![(Fixed(Size(4), I32)) => WORD];
    Pure [Pack4xU8 "pack4xU8", Pack4xU8Clamp "pack4xU8Clamp"] only![(Fixed(Size(4), U32)) => WORD];
    Pure [Unpack4x8snorm "unpack4x8snorm", Unpack4x8unorm "unpack4x8unorm"]
        only![(WORD) => Fixed(Size(4), F32)];
    Pure [
        Unpack2x16snorm "unpack2x16snorm", Unpack2x16unorm "unpack2x16unorm",
        Unpack2x16float "unpack2x16float",
    ] only![(WORD) => Fixed(Size(2), F32)];
    Pure [Unpack4xI8 "unpack4xI8"] only![(WORD) => Fixed(Size(4), I32)];
    Pure [Unpack4xU8 "unpack4xU8"] only![(WORD) => Fixed(Size(4), U32)];

    Atomic [AtomicLoad "atomicLoad"] overloads![ATOMICS, (AtomicPointer) => ONE];
    Atomic [AtomicStore "atomicStore"] overloads![ATOMICS, (AtomicPointer, ONE) => Nothing];
    Atomic [AtomicAdd "atomicAdd", AtomicSub "atomicSub", AtomicExchange "atomicExchange"]
        overloads![ATOMICS, (AtomicPointer, ONE) => ONE];
    Atomic [
        AtomicMin "atomicMin", AtomicMax "atomicMax", AtomicAnd "atomicAnd", AtomicOr "atomicOr",
        AtomicXor "atomicXor",
    ] overloads![CONCRETE_INTEGERS, (AtomicPointer, ONE) => ONE];
    Atomic [AtomicCompareExchangeWeak "atomicCompareExchangeWeak"]
        overloads![CONCRETE_INTEGERS, (AtomicPointer, ONE, ONE) => ResultOf("atomic_compare_exchange")];

    Barrier [
        WorkgroupBarrier "workgroupBarrier", StorageBarrier "storageBarrier",
        TextureBarrier "textureBarrier",
    ] only![() => Nothing];
    Barrier [WorkgroupUniformLoad "workgroupUniformLoad"] SPECIAL;

    SubgroupUniform [
        SubgroupAdd "subgroupAdd", SubgroupMul "subgroupMul", SubgroupMin "subgroupMin",
        SubgroupMax "subgroupMax", SubgroupBroadcastFirst "subgroupBroadcastFirst",
    ] overloads![CONCRETE_NUMBERS, (ANY) => ANY];
    SubgroupUniform [SubgroupAnd "subgroupAnd", SubgroupOr "subgroupOr", SubgroupXor "subgroupXor"]
        overloads![CONCRETE_INTEGERS, (ANY) => ANY];
    SubgroupUniform [SubgroupAll "subgroupAll", SubgroupAny "subgroupAny"] only![(BOOL) => BOOL];
    SubgroupUniform [SubgroupBallot "subgroupBallot"] overloads![
        BOOLS, (BOOL) => Fixed(Size(4), U32);
        BOOLS, () => Fixed(Size(4), U32);
    ];
    SubgroupUniform [SubgroupBroadcast "subgroupBroadcast"]
        overloads![CONCRETE_NUMBERS, (ANY, Lane) => ANY];
    SubgroupUniform [SubgroupBarrier "subgroupBarrier"] only![() => Nothing];
    Subgroup [SubgroupElect "subgroupElect"] only![() => BOOL];
    Subgroup [
        SubgroupExclusiveAdd "subgroupExclusiveAdd", SubgroupExclusiveMul "subgroupExclusiveMul",
        SubgroupInclusiveAdd "subgroupInclusiveAdd", SubgroupInclusiveMul "subgroupInclusiveMul",
        QuadSwapX "quadSwapX", QuadSwapY "quadSwapY", QuadSwapDiagonal "quadSwapDiagonal",
    ] overloads![CONCRETE_NUMBERS, (ANY) => ANY];
    Subgroup [SubgroupShuffle "subgroupShuffle", QuadBroadcast "quadBroadcast"]
        overloads![CONCRETE_NUMBERS, (ANY, Lane) => ANY];
    Subgroup [
        SubgroupShuffleUp "subgroupShuffleUp", SubgroupShuffleDown "subgroupShuffleDown",
        SubgroupShuffleXor "subgroupShuffleXor",
    ] overloads![CONCRETE_NUMBERS, (ANY, WORD) => ANY];

    Cooperative [
        CoopLoad "coopLoad", CoopLoadT "coopLoadT", CoopStore "coopStore", CoopStoreT "coopStoreT",
        CoopMultiplyAdd "coopMultiplyAdd",
    ] SPECIAL;

    Print [DebugPrintf "debugPrintf"] SPECIAL;

    Query [
        ArrayLength "arrayLength", TextureDimensions "textureDimensions",
        TextureNumLayers "textureNumLayers", TextureNumLevels "textureNumLevels",
        TextureNumSamples "textureNumSamples",
    ] SPECIAL;
    Texture [
        TextureLoad "textureLoad", TextureStore "textureStore", TextureGather "textureGather",
        TextureGatherCompare "textureGatherCompare", TextureSampleLevel "textureSampleLevel",
        TextureSampleGrad "textureSampleGrad", TextureSampleCompareLevel "textureSampleCompareLevel",
        TextureSampleBaseClampToEdge "textureSampleBaseClampToEdge",
    ] SPECIAL;
    Derivative [
        TextureSample "textureSample", TextureSampleBias "textureSampleBias",
        TextureSampleCompare "textureSampleCompare",
    ] SPECIAL;
    Derivative [
        Dpdx "dpdx", DpdxCoarse "dpdxCoarse", DpdxFine "dpdxFine", Dpdy "dpdy",
        DpdyCoarse "dpdyCoarse", DpdyFine "dpdyFine", Fwidth "fwidth", FwidthCoarse "fwidthCoarse",
        FwidthFine "fwidthFine",
    ] overloads![&[F32], (ANY) => ANY];
}

impl Builtin {
    /// The signature that fits these arguments, if there is one. `template` is the type between
    /// `<` and `>`. Abstract numbers stay abstract only if `is_const`.
    pub(super) fn signature(
        self,
        template: Option<&Type>,
        arguments: &[&Type],
        is_const: bool,
    ) -> Option<Signature> {
        let listed = self.overloads().iter().find_map(|overload| overload.fit(arguments, is_const));
        listed.or_else(|| special::signature(self, template, arguments)).filter(|signature| {
            signature.parameters.len() == arguments.len()
                && arguments
                    .iter()
                    .zip(&signature.parameters)
                    .all(|(have, ty)| have.converts_to(ty))
        })
    }

    pub(super) fn takes_template(self) -> bool {
        matches!(self, Self::Bitcast | Self::CoopLoad | Self::CoopLoadT)
    }
}
