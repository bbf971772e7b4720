//! What a SPIR-V module says of its entry points: their group sizes, bindings and push constants.

use std::collections::HashMap;

/// The numbers of SPIR-V's instructions and their operands.
mod number {
    pub(super) const ENTRY_POINT: u32 = 15;
    pub(super) const EXECUTION_MODE: u32 = 16;
    pub(super) const TYPE_INT: u32 = 21;
    pub(super) const TYPE_FLOAT: u32 = 22;
    pub(super) const TYPE_VECTOR: u32 = 23;
    pub(super) const TYPE_MATRIX: u32 = 24;
    pub(super) const TYPE_ARRAY: u32 = 28;
    pub(super) const TYPE_STRUCT: u32 = 30;
    pub(super) const TYPE_POINTER: u32 = 32;
    pub(super) const TYPE_FORWARD_POINTER: u32 = 39;
    pub(super) const CONSTANT: u32 = 43;
    pub(super) const CONSTANT_COMPOSITE: u32 = 44;
    pub(super) const SPEC_CONSTANT: u32 = 50;
    pub(super) const SPEC_CONSTANT_COMPOSITE: u32 = 51;
    pub(super) const VARIABLE: u32 = 59;
    pub(super) const DECORATE: u32 = 71;
    pub(super) const MEMBER_DECORATE: u32 = 72;

    pub(super) const GL_COMPUTE: u32 = 5;
    pub(super) const LOCAL_SIZE: u32 = 17;
    pub(super) const WORKGROUP_SIZE: u32 = 25;

    pub(super) const SPEC_ID: u32 = 1;
    pub(super) const BUFFER_BLOCK: u32 = 3;
    pub(super) const ARRAY_STRIDE: u32 = 6;
    pub(super) const MATRIX_STRIDE: u32 = 7;
    pub(super) const BUILT_IN: u32 = 11;
    pub(super) const BINDING: u32 = 33;
    pub(super) const DESCRIPTOR_SET: u32 = 34;
    pub(super) const OFFSET: u32 = 35;

    pub(super) const UNIFORM_CONSTANT: u32 = 0;
    pub(super) const UNIFORM: u32 = 2;
    pub(super) const WORKGROUP: u32 = 4;
    pub(super) const PUSH_CONSTANT: u32 = 9;
    pub(super) const STORAGE_BUFFER: u32 = 12;
}
use number::*;

/// From this version on, an entry point lists every global variable that it uses.
const LISTS_GLOBALS: u32 = 0x0001_0400;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    /// In the order of their sets and numbers.
    pub(crate) bindings: Vec<Binding>,
    /// The offset and size of each member of the push constants.
    pub(crate) values: Vec<(usize, usize)>,
    /// Each dimension's size, and the specialisation constant that sets it, if one does.
    pub(crate) group: [(u32, Option<u32>); 3],
    pub(crate) local_bytes: u64,
    /// The size of its largest uniform block.
    pub(crate) uniform_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Binding {
    pub(crate) set: u32,
    pub(crate) number: u32,
    pub(crate) uniform: bool,
}

#[derive(Default)]
struct Module<'a> {
    /// Types, constants and variables by their ids: the opcode, and the operands but for that id.
    things: HashMap<u32, (u32, Vec<u32>)>,
    /// By id, member and decoration.
    decorations: HashMap<(u32, Option<u32>, u32), u32>,
    entry_points: Vec<&'a [u32]>,
    local_sizes: HashMap<u32, [u32; 3]>,
}

/// Each compute entry point's interface, or what the adapter cannot give it. None if the module is
/// cut short.
pub(crate) fn entry_points(
    words: &[u32],
) -> Option<HashMap<String, Result<Interface, &'static str>>> {
    let (mut module, mut rest) = (Module::default(), words.get(5..)?);
    while let Some(first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at_checked((first >> 16) as usize)?;
        module.add(first & 0xffff, instruction.get(1..)?);
    }
    let entry_point = |operands: &[u32]| {
        let (&id, named) = operands.split_first()?;
        let bytes = named.iter().flat_map(|word| word.to_le_bytes());
        let name = String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()?;
        let used = named.get(name.len() / 4 + 1..).filter(|_| words[1] >= LISTS_GLOBALS);
        Some((name, module.interface(id, used)))
    };
    module.entry_points.iter().map(|operands| entry_point(operands)).collect()
}

impl<'a> Module<'a> {
    fn add(&mut self, opcode: u32, operands: &'a [u32]) {
        match (opcode, operands) {
            (ENTRY_POINT, [GL_COMPUTE, rest @ ..]) => self.entry_points.push(rest),
            (EXECUTION_MODE, &[id, LOCAL_SIZE, x, y, z]) => {
                _ = self.local_sizes.insert(id, [x, y, z])
            }
            (DECORATE, [id, decoration, value @ ..]) => {
                self.decorations
                    .insert((*id, None, *decoration), value.first().copied().unwrap_or(0));
            }
            (MEMBER_DECORATE, &[id, member, decoration, value]) => {
                self.decorations.insert((id, Some(member), decoration), value);
            }
            (TYPE_INT..=TYPE_POINTER | TYPE_FORWARD_POINTER, [id, rest @ ..]) => {
                self.things.insert(*id, (opcode, rest.to_vec()));
            }
            (
                CONSTANT | CONSTANT_COMPOSITE | SPEC_CONSTANT | SPEC_CONSTANT_COMPOSITE | VARIABLE,
                [of_type, id, rest @ ..],
            ) => {
                self.things.insert(*id, (opcode, [&[*of_type], rest].concat()));
            }
            _ => {}
        }
    }

    fn thing(&self, id: u32) -> Option<(u32, &[u32])> {
        self.things.get(&id).map(|(opcode, operands)| (*opcode, &operands[..]))
    }

    fn decoration(&self, id: u32, member: Option<u32>, decoration: u32) -> Option<u32> {
        self.decorations.get(&(id, member, decoration)).copied()
    }

    fn constant(&self, id: u32) -> Option<u32> {
        match self.thing(id)? {
            (CONSTANT | SPEC_CONSTANT, [_, value, ..]) => Some(*value),
            _ => None,
        }
    }

    /// The offset and size of each member. Without a stated layout they are taken to be packed.
    fn members(&self, id: u32, types: &[u32]) -> Option<Vec<(usize, usize)>> {
        let mut end = 0;
        let member = |(index, &of_type): (u32, &u32)| {
            let offset = self.decoration(id, Some(index), OFFSET).map_or(end, |it| it as usize);
            let size = self.size(of_type, self.decoration(id, Some(index), MATRIX_STRIDE))?;
            end = offset + size;
            Some((offset, size))
        };
        (0..).zip(types).map(member).collect()
    }

    fn size(&self, id: u32, matrix_stride: Option<u32>) -> Option<usize> {
        let repeated = |part, stride: Option<u32>, count: u32| {
            stride
                .map(|it| it as usize)
                .or_else(|| self.size(part, matrix_stride))?
                .checked_mul(count as usize)
        };
        match self.thing(id)? {
            (TYPE_INT | TYPE_FLOAT, [bits, ..]) => Some(*bits as usize / 8),
            (TYPE_VECTOR, &[part, count]) => repeated(part, None, count),
            (TYPE_MATRIX, &[part, count]) => repeated(part, matrix_stride, count),
            (TYPE_ARRAY, &[part, count]) => {
                repeated(part, self.decoration(id, None, ARRAY_STRIDE), self.constant(count)?)
            }
            (TYPE_STRUCT, types) => {
                self.members(id, types)?.iter().map(|(at, size)| at + size).max()
            }
            (TYPE_POINTER | TYPE_FORWARD_POINTER, _) => Some(8),
            _ => None,
        }
    }

    fn group(&self, entry_point: u32) -> Option<[(u32, Option<u32>); 3]> {
        let built_in = self.things.iter().find_map(|(&id, (opcode, operands))| {
            (*opcode != VARIABLE && self.decoration(id, None, BUILT_IN) == Some(WORKGROUP_SIZE))
                .then_some(&operands[..])
        });
        let Some(&[_, x, y, z]) = built_in else {
            return Some(self.local_sizes.get(&entry_point)?.map(|size| (size, None)));
        };
        let dimension = |id| Some((self.constant(id)?, self.decoration(id, None, SPEC_ID)));
        Some([dimension(x)?, dimension(y)?, dimension(z)?])
    }

    fn interface(&self, entry_point: u32, used: Option<&[u32]>) -> Result<Interface, &'static str> {
        let group = self.group(entry_point).ok_or("a group size that is not a constant")?;
        let mut interface = Interface { group, ..Interface::default() };
        for (&id, (opcode, operands)) in &self.things {
            let (VARIABLE, &[pointer, class, ..]) = (*opcode, &operands[..]) else { continue };
            let Some((TYPE_POINTER, &[_, pointee])) = self.thing(pointer) else { continue };
            match (class, self.thing(pointee)) {
                _ if used.is_some_and(|used| !used.contains(&id)) => {}
                (UNIFORM | STORAGE_BUFFER, Some((TYPE_STRUCT, _))) => {
                    let uniform =
                        class == UNIFORM && self.decoration(pointee, None, BUFFER_BLOCK).is_none();
                    let bytes = self.size(pointee, None).filter(|_| uniform).unwrap_or(0);
                    interface.uniform_bytes = interface.uniform_bytes.max(bytes);
                    interface.bindings.push(Binding {
                        set: self.decoration(id, None, DESCRIPTOR_SET).unwrap_or(0),
                        number: self.decoration(id, None, BINDING).unwrap_or(0),
                        uniform,
                    })
                }
                (UNIFORM | STORAGE_BUFFER, _) => return Err("an array of buffers"),
                (UNIFORM_CONSTANT, _) => return Err("an image or a sampler"),
                (PUSH_CONSTANT, _) if !interface.values.is_empty() => {
                    return Err("several blocks of push constants in its module");
                }
                (PUSH_CONSTANT, Some((TYPE_STRUCT, types))) => {
                    interface.values =
                        self.members(pointee, types).ok_or("a push constant of unknown size")?;
                }
                (WORKGROUP, _) => {
                    interface.local_bytes += self.size(pointee, None).unwrap_or(0) as u64
                }
                _ => {}
            }
        }
        interface.bindings.sort();
        interface.bindings.dedup();
        Ok(interface)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words() -> Vec<u32> {
        ash::util::read_spv(&mut std::io::Cursor::new(include_bytes!("transfer/copy.spv"))).unwrap()
    }

    #[test]
    fn members_have_their_offsets_and_sizes_and_the_group_its_constant() {
        let interface = entry_points(&words()).unwrap().remove("copy").unwrap().unwrap();
        assert_eq!(interface.values[..6], [(0, 8), (8, 8), (16, 8), (24, 24), (48, 24), (72, 4)]);
        assert_eq!(interface.group, [(1, Some(0)), (1, None), (1, None)]);
    }

    #[test]
    fn a_module_that_is_cut_inside_an_instruction_is_refused() {
        assert!(entry_points(&words()[..6]).is_none());
        assert!(entry_points(&[&words()[..5], &[0]].concat()).is_none());
    }
}
