// The sources that compare.mjs tries: those of sources.txt, seeded expressions, and mutants of whole files.
// None says whether it is valid, as Dawn is the judge of that.

import { readFileSync } from "node:fs";

const DIRECTIVES = "enable f16; enable subgroups;";
const DECLARATIONS = `struct Pair { a: u32, b: vec2f } struct Other { a: u32 }
@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;`;
const LOCALS = `var b = true; var i = 1i; var u = 1u; var f = 1f; var h = 1h; var v2f = vec2f(); var v3f = vec3f();
var v4f = vec4f(); var v2h = vec2h(); var v3i = vec3i(); var v3u = vec3u(); var v4u = vec4u(); var v3b = vec3<bool>();
var m23 = mat2x3f(); var m33 = mat3x3f(); var list = array(1u, 2u); var pair = Pair();`;

export function inMain(statements, declarations = "") {
  const main = `@compute @workgroup_size(1) fn main(@builtin(local_invocation_index) own: u32) {\n${LOCALS}\n${statements}\n}`;
  return `${DIRECTIVES}\n${declarations}\n${DECLARATIONS}\n${main}\n`;
}

/** Each line of sources.txt has statements, and before them declarations if it has the mark ` @@`. */
export function listed() {
  const lines = readFileSync(new URL("sources.txt", import.meta.url), "utf8").split("\n");
  return lines.filter((line) => line && !line.startsWith("#")).map((text) => ({ text, source: inMain(...text.split(" @@").reverse()) }));
}

const words = (text) => text.trim().split(/\s+/);

const VARIABLES = words("b i u f h v2f v3f v4f v2h v3i v3u v4u v3b m23 m33 list pair &u");
/** Constants by type. The operands of an expression tend to come from one of these lists. */
const CONSTANTS = [
  "true false",
  "0 1 2 3 7 31 32 (-1) (-5) 2147483647 2147483648 4294967295 (-2147483648) 9223372036854775807",
  "0i 1i 3i (-1i) (-7i) 31i 2147483647i i32(-2147483648)",
  "0u 1u 2u 5u 31u 32u 0x80ff7f01u 4294967295u",
  "0.0 0.5 1.0 1.5 2.5 (-0.25) (-3.0) 0x1.8p3 1e10 1e-3",
  "0f 0.5f 1f 1.5f 2.5f (-0.25f) (-3f) 9f 3e38f",
  "0h 0.5h 1h 2.5h (-0.25h) (-3h) 60000h",
  "vec3(1,2,3) vec3(-4,0,9) vec3i(5,-6,7) vec3i(1)",
  "vec3u(1,2,3) vec3u(31,0,4000000000) vec3(2)",
  "vec3(0.5,1.5,-2.0) vec3f(0.25,0.5,0.75) vec3f(3,-1,2) vec3h(1,2,0.5) vec3(1)",
  "vec2(0.5,-0.25) vec2f(1,2) vec2h(0.5,3) vec4f(0,0.25,1,-2) vec4u(1,200,300,4) vec4i(-200,-1,5,200)",
  "vec3(true,false,true) vec3(false)",
  "mat2x2(1,2,3,4) mat2x2f(0.5,1,-1,2) mat3x2f(1,2,3,4,5,6) vec2(1,2) array(1,2.5) array(1u,2)",
].map(words);

const OPERATORS = words("+ - * / % & | ^ << >> < <= > >= == != && ||");
const TYPES = words(`bool i32 u32 f32 f16 vec2 vec3 vec4 vec2f vec3f vec4f vec3i vec3u vec2h vec3<bool> mat2x2 mat2x2f mat2x3f
  mat3x2h array array<u32,2> array<f32,1> Pair bitcast<u32> bitcast<i32> bitcast<f32> bitcast<vec2h> bitcast<vec3f> bitcast<vec3u>`);
/** The built-in functions, by their number of arguments. */
const FUNCTIONS = [
  `abs acos acosh all any asin asinh atan atanh ceil cos cosh countLeadingZeros countOneBits countTrailingZeros degrees
  determinant exp exp2 firstLeadingBit firstTrailingBit floor fract frexp inverseSqrt length log log2 modf normalize
  quantizeToF16 radians reverseBits round saturate sign sin sinh sqrt tan tanh transpose trunc pack4x8snorm pack4x8unorm
  pack4xI8 pack4xU8 pack4xI8Clamp pack4xU8Clamp pack2x16snorm pack2x16unorm pack2x16float unpack4x8snorm unpack4x8unorm
  unpack4xI8 unpack4xU8 unpack2x16snorm unpack2x16unorm unpack2x16float`,
  "atan2 cross distance dot dot4U8Packed dot4I8Packed ldexp max min pow reflect step",
  "clamp extractBits faceForward fma mix refract select smoothstep",
  "insertBits",
].map(words);
const SUBGROUP_FUNCTIONS = [
  "subgroupAdd subgroupExclusiveMul subgroupAll subgroupAnd subgroupBallot subgroupBroadcastFirst subgroupMax quadSwapX",
  "subgroupBroadcast subgroupShuffle subgroupShuffleDown subgroupShuffleXor quadBroadcast",
].map(words);
const TOKENS = words("; , ( ) { } [ ] < > = + - * & ! . 0 1u 2.5 -1 true let var const return break continue if loop _ u32 f32 vec2f");

export class Corpus {
  constructor(seed) {
    this.state = (Math.imul(seed, 0x9e3779b9) | 1) >>> 0;
  }

  /** A whole number below `bound`, by xorshift. */
  below(bound) {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (this.state >>> 0) % bound;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** One operation, on constants alone or on variables too. */
  expression(hasVariables) {
    const usual = hasVariables ? [this.pick(VARIABLES)] : this.pick(CONSTANTS);
    const other = () => (hasVariables && this.below(2) ? VARIABLES : this.pick(CONSTANTS));
    const operand = () => this.pick(this.below(3) ? usual : other());
    const call = (name, count) => `${name}(${Array.from({ length: count }, operand).join(", ")})`;
    const count = this.pick([1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4]);
    switch (this.below(12)) {
      case 0:
        return this.pick([`-${operand()}`, `!${operand()}`, `~${operand()}`, `${operand()}[${operand()}]`, `(${operand()}).zx`]);
      case 1:
      case 2:
      case 3:
        return `(${operand()} ${this.pick(OPERATORS)} ${operand()})`;
      case 4:
      case 5:
        return call(this.pick(TYPES), count);
      case 6:
        if (hasVariables && count <= 2) return call(this.pick(SUBGROUP_FUNCTIONS[count - 1]), count);
      // Falls through.
      default: {
        const name = this.pick(FUNCTIONS[count - 1]);
        const members = { frexp: [".fract", ".exp"], modf: [".fract", ".whole"], transpose: ["", "[1]"] }[name] ?? [""];
        return call(name, count) + this.pick(members);
      }
    }
  }

  /** The source with one token removed, doubled or replaced, and the line that has changed. */
  mutate(source) {
    const tokens = source.replace(/\/\/.*/g, "").match(/\s*(\w+(\.\d+)?|\S)/g);
    const at = this.below(tokens.length);
    const space = tokens[at].match(/^\s*/)[0];
    const others = [" ", tokens[at] + " " + tokens[at].trim(), ...[TOKENS, tokens, tokens].map((all) => ` ${this.pick(all).trim()} `)];
    tokens[at] = space + this.pick(others).replace(/^\n\s*/, "");
    const mutant = tokens.join("");
    return { mutant, line: mutant.split("\n")[tokens.slice(0, at + 1).join("").split("\n").length - 1].trim() };
  }
}
