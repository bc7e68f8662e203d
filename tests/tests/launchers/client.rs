//! Sends a model server one request after another, for as long as it is kept.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

/// That of `jobs/serving.py`.
const ADDRESS: &str = "127.0.0.1:8000";

const PAUSE: Duration = Duration::from_millis(10);

pub struct Client {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Client {
    /// It returns once the server has answered.
    pub fn start() -> Self {
        request();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                request();
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let has_failed = self.thread.take().is_some_and(|thread| thread.join().is_err());
        assert!(!has_failed || thread::panicking(), "a request failed");
    }
}

fn request() {
    let text = "The device idles whenever its host is late. ".repeat(8);
    let mut stream = TcpStream::connect(ADDRESS).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(format!("POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n{text}", text.len()).as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
}
