//! The steps of a random entry point, which all items of a workgroup take together: exchanges between barriers,
//! subgroup operations, products of matrices, and uniform loops and branches around those.

use std::rc::Rc;

use super::generator::{Access, Generator, Place};
use super::matrices::Matrices;
use super::model::{Code, Flow, Item};
use super::statements::assign;
use super::types::{Scalar, Type, U32, Value};

type RunAll = Rc<dyn Fn(&mut [Item])>;

/// WGSL, and the closure that models it for a workgroup.
pub(super) struct Step(pub(super) String, pub(super) RunAll);

impl From<Code<Flow>> for Step {
    fn from(Code(text, run): Code<Flow>) -> Self {
        Self(text, Rc::new(move |items| items.iter_mut().for_each(|item| _ = run(item))))
    }
}

pub(super) fn in_turn(steps: Vec<Step>) -> Step {
    let text = steps.iter().map(|step| &*step.0).collect();
    Step(text, Rc::new(move |items| steps.iter().for_each(|step| step.1(items))))
}

/// An array with an element for each item, which the others may read between barriers.
#[derive(Clone)]
pub(super) struct Mailbox {
    /// The element of the workgroup's item `$`.
    pub(super) form: String,
    pub(super) barrier: &'static str,
    pub(super) own: Place,
}

/// An operation, and its value from the operands of all lanes and from the item's lane.
type Reduction = (&'static str, fn(&[i128], usize) -> i128);

const REDUCTIONS: &[Reduction] = &[
    ("subgroupAdd($)", |all, _| all.iter().sum()),
    ("subgroupExclusiveAdd($)", |all, own| all[..own].iter().sum()),
    ("subgroupInclusiveAdd($)", |all, own| all[..=own].iter().sum()),
    ("subgroupMin($)", |all, _| all.iter().copied().fold(i128::MAX, i128::min)),
    ("subgroupMax($)", |all, _| all.iter().copied().fold(i128::MIN, i128::max)),
    ("subgroupXor($)", |all, _| all.iter().fold(0, |xor, x| xor ^ x)),
    ("subgroupBroadcastFirst($)", |all, _| all[0]),
    ("T(subgroupAny($ % 5 == 0))", |all, _| all.iter().any(|x| x % 5 == 0).into()),
    ("T(subgroupAll($ % 7 != 1))", |all, _| all.iter().all(|x| x % 7 != 1).into()),
    ("T(subgroupBallot($ % 2 == 0).x)", |all, _| {
        all.iter().take(32).rfold(0, |bits, x| bits << 1 | i128::from(x % 2 == 0))
    }),
];

impl Generator {
    /// `group` is the address of the workgroup's id.
    pub(super) fn steps(
        &mut self,
        count: usize,
        depth: u32,
        group: usize,
        mailboxes: &[Mailbox],
        matrices: Option<&Matrices>,
    ) -> Step {
        let steps = (0..count).filter_map(|_| {
            let is_kept = self.is_kept();
            let step = match (self.random.u32(..if depth == 0 { 6 } else { 8 }), matrices) {
                (0 | 1, _) => {
                    let mailbox = self.pick(mailboxes);
                    self.exchange(mailbox)
                }
                (2, _) if self.language.subgroups => self.subgroup_operation(),
                (3, Some(matrices)) if depth == 0 => self.matrix_operation(matrices),
                (6 | 7, _) => {
                    let (Step(text, body), (counter, _)) = (
                        self.steps(3, depth - 1, group, mailboxes, matrices),
                        self.variable("k", U32, Access::Read),
                    );
                    let (head, rounds): (_, fn(i128) -> i128) = match self.random.bool() {
                        true => ("for (var $ = 0u; $ < group; $++)", |group| group),
                        false => ("if group != 1", |group| (group != 1).into()),
                    };
                    let text = format!("{} {{\n{text}}}\n", head.replace('$', &counter.at.0));
                    Step(
                        text,
                        Rc::new(move |items| {
                            (0..rounds(items[0].memory[group])).for_each(|_| body(items))
                        }),
                    )
                }
                _ => self.block(2, 2).into(),
            };
            is_kept.then_some(step)
        });
        in_turn(steps.collect())
    }

    /// Gives each item a constant that `gather` computes from every item's `operand`, and traces it.
    pub(super) fn gather(
        &mut self,
        ty: &Type,
        Code(text, operand): Code<Value>,
        gather: impl Fn(&mut [Item], &[Value], usize) -> Value + 'static,
    ) -> [Step; 2] {
        let (place, address) = self.variable("c", ty.clone(), Access::Read);
        let run = move |items: &mut [Item]| {
            let operands: Vec<_> = items.iter_mut().map(|item| operand(item)).collect();
            for own in 0..items.len() {
                let value = gather(items, &operands, own);
                items[own].store(Some(address), &value);
            }
        };
        [Step(format!("let {} = {text};\n", place.at.0), Rc::new(run)), self.trace(place).into()]
    }

    fn exchange(&mut self, Mailbox { form, barrier, own }: Mailbox) -> Step {
        let (value, ty) = (self.value(&own.ty, 1), own.ty.clone());
        let (sent, load) = (assign(own.clone(), value), own.load().1);
        // Some items ask for one beyond the last.
        let sender = self.value(&U32, 1).within(&form);
        let [receive, trace] = self.gather(&ty.clone(), sender, move |items, senders, own| {
            let sender = senders[own][0] as usize % (items.len() + 1);
            items.get_mut(sender).map_or_else(|| vec![0; ty.count()], |item| load(item))
        });
        let wait = || Step(format!("{barrier}();\n"), Rc::new(|_| ()));
        in_turn(vec![sent.into(), wait(), receive, wait(), trace])
    }

    fn subgroup_operation(&mut self) -> Step {
        let ((form, reduce), scalar) =
            (self.pick(REDUCTIONS), self.pick(&[Scalar::U32, Scalar::I32]));
        let ty = Type::Scalar(scalar);
        let operand = self.value(&ty, 2).within(&form.replace("T(", &format!("{ty}(")));
        let steps = self.gather(&ty, operand, move |items, operands, own| {
            let [subgroup, lane] = items[own].lane;
            let members = items.iter().zip(operands).filter(|(item, _)| item.lane[0] == subgroup);
            let mut lanes: Vec<_> =
                members.map(|(item, operand)| (item.lane[1], operand[0])).collect();
            lanes.sort_unstable();
            let all: Vec<_> = lanes.iter().map(|lane| lane.1).collect();
            vec![scalar.wrap(reduce(&all, lanes.partition_point(|other| other.0 < lane)))]
        });
        in_turn(steps.into())
    }
}
