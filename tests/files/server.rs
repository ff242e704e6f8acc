//! A small HTTP server on the loopback address, which remembers what it was asked.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the target, such as `GET /a.csv?b`.
    pub line: String,
    headers: Vec<String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let pairs = self.headers.iter().filter_map(|header| header.split_once(": "));
        pairs.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn range(&self) -> Option<Range<usize>> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<usize>().ok()? + 1)
    }

    /// The answer of a server that gives parts of files.
    pub fn part_of(&self, file: &[u8]) -> Vec<u8> {
        let version =
            format!("ETag: \"{}\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n", crc32fast::hash(file));
        match self.range() {
            None => answer("200 OK", &version, file),
            Some(range) if range.start >= file.len() => answer("416 Range Not Satisfiable", "", b""),
            Some(Range { start, end }) => {
                let end = end.min(file.len());
                let place = format!("Content-Range: bytes {start}-{}/{}\r\n", end - 1, file.len());
                answer("206 Partial Content", &(version + &place), &file[start..end])
            }
        }
    }
}

pub fn answer(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub struct Server {
    /// Such as `127.0.0.1:40000`.
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        let serve = Arc::new(move |mut stream: TcpStream| {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let line = lines.next().unwrap_or_default().replace(" HTTP/1.1", "");
            let request = Request { line, headers: lines.collect() };
            requests.lock().unwrap().push(request.clone());
            _ = stream.write_all(&respond(&request));
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        server
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
