// Gives the same sources to Dawn and to `ur`, and prints each difference. `scripts/test-dawn` runs it.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { Corpus, inMain, listed } from "./corpus.mjs";

const [dawnPath, ur, seed] = process.argv.slice(2);
// How many sources of each kind are tried. Each that Dawn refuses costs a process.
const [ACCEPTED, REFUSED, MUTANTS] = [4000, 1500, 1500];
const BATCH = 50;

const { create, globals } = await import(pathToFileURL(dawnPath));
const { GPUBufferUsage, GPUMapMode } = globals;
// Dawn crashes if this object is collected while its device is in use.
const gpu = (globalThis.dawn = create(["backend=vulkan"]));
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["shader-f16", "subgroups"] });
const scratch = mkdtempSync(join(tmpdir(), "ur-dawn-"));
const file = join(scratch, "source.wgsl");
const totals = { compared: 0, differences: 0 };

/** Dawn's first error, or nothing if it takes the source. */
async function dawnError(code) {
  device.pushErrorScope("validation");
  const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
  await device.popErrorScope();
  return [...messages].find((message) => message.type === "error")?.message.split("\n")[0];
}

function runUr(source, command, ...options) {
  writeFileSync(file, source);
  const { status, stderr } = spawnSync(ur, [command, file, ...options], { encoding: "utf8", timeout: 60_000, maxBuffer: 1 << 28 });
  const error = status === 0 ? undefined : stderr.trim().split("\n", 2).join(" ").replace(file, "");
  return { error, hasCrashed: status !== 0 && (status !== 1 || stderr.includes("panicked")) };
}

/** Differences that are meant, by what is compared and how it differs. */
const INTENDED = [
  // A negative base has a power for a whole exponent, as it does at run time.
  [/pow\(/, /^only Dawn refuses it: '-[\d.]+ \^ -?\d+\.0' cannot be represented/],
  // Constants are computed in f64, where these terms do not cancel to zero.
  [/^mix\((.*), \1, 2147483648\)$/, /^ur gives/],
];

function report(what, difference) {
  if (INTENDED.some(([subject, kind]) => subject.test(what) && kind.test(difference))) return;
  totals.differences++;
  console.log(`${what}\n    ${difference}`);
}

async function compareValidity(what, source) {
  const [theirs, { error, hasCrashed }] = [await dawnError(source), runUr(source, "check")];
  totals.compared++;
  if (hasCrashed) report(what, `ur crashes: ${error}`);
  else if (theirs && !error) report(what, `only Dawn refuses it: ${theirs}`);
  else if (error && !theirs) report(what, `only ur refuses it: ${error}`);
}

/** The type of an expression, as Dawn's error for a wrong initialiser names it. Nothing if it is invalid. */
async function typeOf(expression) {
  const error = await dawnError(inMain(`let result: Other = ${expression};`));
  return error?.match(/^cannot initialize '?let'? of type 'Other' with value of type '(.*)'/)?.[1];
}

/** Calls `attempt` for batches of `items`, and for halves of each batch that fails, down to single items. */
async function inBatches(items, attempt, size = BATCH) {
  for (let first = 0; first < items.length; first += size) {
    const batch = items.slice(first, first + size);
    const error = await attempt(batch);
    if (!error) totals.compared += batch.length;
    else if (batch.length > 1) await inBatches(batch, attempt, Math.ceil(batch.length / 2));
    else report(batch[0].text, `only ur refuses it: ${error}`);
  }
}

/** Up to `count` different expressions that Dawn takes, with their types. Some that it refuses are compared too. */
async function validExpressions(next, count) {
  const [seen, valid] = [new Set(), []];
  for (let attempts = 0, refused = 0; valid.length < count && attempts < 10 * count; attempts++) {
    const text = next();
    if (seen.has(text)) continue;
    seen.add(text);
    const type = await typeOf(text);
    if (type) valid.push({ text, type });
    else if (refused++ < REFUSED) await compareValidity(text, inMain(`_ = ${text};`));
  }
  return valid;
}

async function dawnValues(code, size) {
  const out = device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
  const copy = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: { buffer: out } }] }));
  pass.dispatchWorkgroups(1);
  pass.end();
  encoder.copyBufferToBuffer(out, 0, copy, 0, size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  return copy.getMappedRange().slice(0);
}

const isFloat = (type) => /f16|f32|float/.test(type);

/** A statement that stores the value as four words, if its type is a scalar or a vector. */
function stored({ text, type }, at) {
  const width = Number(type.match(/^vec(\d)/)?.[1] ?? 1);
  const shaped = (scalar) => (width > 1 ? `vec${width}<${scalar}>` : scalar);
  const words = isFloat(type) ? `bitcast<${shaped("u32")}>(${shaped("f32")}(value))` : `${shaped("u32")}(value)`;
  return `{ const exact = ${text}; let value = exact; out[${at}] = vec4u(${words}${", 0".repeat(4 - width)}); }`;
}

async function compareValues(batch) {
  const [source, size, saved] = [inMain(batch.map(stored).join("\n")), 16 * batch.length, join(scratch, "out.bin")];
  const { error } = runUr(source, "run", "--backend", "host", "--groups", "1", "--bind", `0=zeros:${size}`, "--save", `0=${saved}`);
  if (error) return error;
  const buffers = [new Uint8Array(readFileSync(saved)).buffer, await dawnValues(source, size)];
  batch.forEach(({ text, type }, at) => {
    const [ours, theirs] = buffers.map((buffer) => [...new (isFloat(type) ? Float32Array : Uint32Array)(buffer, 16 * at, 4)]);
    // Each may round each step of a formula its own way.
    const tolerance = type.includes("f16") || text.includes("F16") ? 2e-2 : isFloat(type) ? 1e-4 : 0;
    const isNear = (value, lane) => Math.abs(value - theirs[lane]) <= tolerance * Math.max(1, Math.abs(theirs[lane]));
    if (!ours.every(isNear)) report(text, `ur gives ${ours}, but Dawn gives ${theirs}`);
  });
}

const corpus = new Corpus(Number(seed));

for (const { text, source } of listed()) await compareValidity(text, source);

const typed = ({ text, type }) => (/abstract|__/.test(type) ? `_ = ${text};` : `{ let result: ${type} = ${text}; }`);
const ofVariables = await validExpressions(() => corpus.expression(true), ACCEPTED);
await inBatches(ofVariables, (batch) => runUr(inMain(batch.map(typed).join("\n")), "check").error);

const constants = [];
for (const expression of await validExpressions(() => corpus.expression(false), ACCEPTED)) {
  // An abstract value may be too large for the type in which it is stored.
  const canBeStored = !/^(mat|array|__|ptr|[A-Z])/.test(expression.type) && !(await dawnError(inMain(stored(expression, 0))));
  if (canBeStored) constants.push(expression);
}
await inBatches(constants, compareValues);

const names = execFileSync("git", ["ls-files", "*.wgsl"], { encoding: "utf8" }).trim().split("\n");
const originals = [];
for (const name of names) {
  // Files that use this project's extensions have no mutants that Dawn could judge.
  const source = readFileSync(name, "utf8");
  const suits = source.length < 3000 && source.includes("@compute") && !source.includes("override");
  if (suits && !(await dawnError(source))) originals.push({ name, source });
}
for (let count = 0; count < MUTANTS; count++) {
  const { name, source } = corpus.pick(originals);
  const { mutant, line } = corpus.mutate(source);
  await compareValidity(`${name}, with the line: ${line}`, mutant);
}

rmSync(scratch, { recursive: true });
console.log(`${totals.compared} sources and expressions compared with Dawn, ${totals.differences} differences`);
process.exit(totals.differences > 0 || constants.length === 0 ? 1 : 0);
