use ur_core::{Buffer, Queue};

fn elements_outlive_their_map(queue: &Queue, buffer: &Buffer<u8>) -> u8 {
    let map = queue.map(buffer).unwrap();
    let elements = &map[..];
    queue.unmap(map).unwrap();
    elements[0]
}

fn a_reading_map_is_written(queue: &Queue, buffer: &Buffer<u8>) {
    queue.map(buffer).unwrap()[0] = 1;
}

fn a_writing_map_is_lent_twice(queue: &Queue, buffer: &Buffer<u8>) {
    let mut map = queue.map_mut(buffer).unwrap();
    let (first, second) = (&mut map[0], &mut map[0]);
    *first = *second;
}

fn a_slice_outlives_its_buffer(queue: &Queue, buffer: Buffer<u8>) {
    let slice = buffer.as_slice();
    drop(buffer);
    queue.fill(slice, 0).unwrap();
}

fn main() {}
