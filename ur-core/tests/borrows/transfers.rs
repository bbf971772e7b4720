use ur_core::{Buffer, Queue};

fn a_vector_is_written_while_it_is_sent(queue: &Queue, buffer: &Buffer<u8>, mut data: Vec<u8>) {
    let _transfer = queue.write_async(buffer, data);
    data[0] = 1;
}

fn a_vector_is_read_while_it_arrives(queue: &Queue, buffer: &Buffer<u8>, data: Vec<u8>) -> u8 {
    let first = &data[0];
    let _transfer = queue.read_async(buffer, data);
    *first
}

fn a_transfer_borrows_its_memory(queue: &Queue, buffer: &Buffer<u8>, data: &mut [u8]) {
    std::mem::forget(queue.read_async(buffer, data));
}

fn main() {}
