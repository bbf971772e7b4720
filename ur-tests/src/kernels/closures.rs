//! The suite's kernels as closures, for `host` and the reference adapter. `kernels.c` describes what each
//! does, and these must give the same bytes.

use ur_core::{Grid, Group, HostKernel};

fn step_down(group: &Group<'_>, level: i32) {
    if level > 0 {
        group.enqueue(Grid::new([1], [1]), move |child| step_down(child, level - 1));
        group.cells::<i32>(0)[0].update(|count| count + 1);
    }
}

pub(super) fn all() -> Vec<HostKernel> {
    let items_below = |group: &Group<'_>, count: u32| {
        group.range(0).start..group.range(0).end.min(count as usize)
    };
    vec![
        HostKernel::new("nothing", 0, |_| ()),
        HostKernel::new("add", 3, move |group| {
            let (numbers, amount) = (group.cells::<u32>(0), group.value::<u32>(1));
            items_below(group, group.value(2))
                .for_each(|at| numbers[at].update(|number| number.wrapping_add(amount)));
        }),
        HostKernel::new("copy_bytes", 3, move |group| {
            let (target, source) = (group.cells::<u8>(0), group.slice::<u8>(1));
            items_below(group, group.value(2)).for_each(|at| target[at].set(source[at]));
        }),
        HostKernel::new("locate", 3, |group| {
            let [width, height] = [1, 2].map(|index| group.value::<u32>(index) as usize);
            let [a, b, c] = group.id();
            for (k, z) in group.range(2).enumerate() {
                for (j, y) in group.range(1).enumerate() {
                    for (i, x) in group.range(0).enumerate() {
                        let place = a | b << 5 | c << 10 | i << 15 | j << 20 | k << 25;
                        group.cells::<u32>(0)[(z * height + y) * width + x].set(place as u32);
                    }
                }
            }
        }),
        HostKernel::new("echo", 5, |group| {
            let (wide, [a, b, c]) = (group.value::<u64>(2), group.value::<[u32; 3]>(4));
            let real = (group.value::<f32>(3) * 4.0) as u32;
            let values =
                [group.value(1), wide as u32, (wide >> 32) as u32, real, a + 2 * b + 3 * c];
            group.cells::<u32>(0).iter().zip(values).for_each(|(cell, value)| cell.set(value));
        }),
        HostKernel::new("turn", 1, |group| {
            group.cells::<u32>(0)[group.range(0)]
                .windows(2)
                .for_each(|pair| pair[0].swap(&pair[1]));
        }),
        HostKernel::new("reflect", 3, |group| {
            let numbers = &group.cells::<u32>(0)[group.range(0)];
            let (own, doubled) = (group.cells::<u32>(1), group.cells::<u32>(2));
            for (item, number) in numbers.iter().enumerate() {
                own[item].set(number.get());
                doubled[item].set(2 * number.get());
            }
            for (item, number) in numbers.iter().enumerate() {
                number.set(own[item].get() + doubled[numbers.len() - 1 - item].get());
            }
        }),
        HostKernel::new("follow", 2, |group| {
            let array =
                std::ptr::with_exposed_provenance_mut::<u32>(group.value::<u64>(1) as usize);
            for at in group.range(0) {
                // SAFETY: the case passes the address of an array with one `u32` for each item.
                group.cells::<u32>(0)[at].set(unsafe { array.add(at).replace(at as u32) });
            }
        }),
        HostKernel::new("descend", 2, |group| {
            group.cells::<i32>(0)[0].set(0);
            step_down(group, group.value(1));
        }),
    ]
}
