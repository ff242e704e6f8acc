//! Where the keys for S3 come from. One loopback server plays both the store and the cloud's metadata address.

use std::process::Command;

use super::Scratch;
use super::server::{Server, answer};

fn cloud() -> Server {
    let role =
        br#"{"AccessKeyId":"machine","SecretAccessKey":"hush","Token":"hush","Expiration":"2999-01-01T00:00:00Z"}"#;
    Server::start(|request| match request.line.split_once(' ').unwrap_or_default().1 {
        "/latest/api/token" | "/latest/meta-data/iam/security-credentials/" => answer("200 OK", "", b"role"),
        "/latest/meta-data/iam/security-credentials/role" => answer("200 OK", "", role),
        "/open/t.csv" => request.part_of(b"a\n1\n"),
        // As Amazon does, it quotes the request.
        _ => answer("403 Forbidden", "", format!("<Error><Code>AccessDenied</Code>{request:?}</Error>").as_bytes()),
    })
}

/// Runs the binary with nothing else in its environment. Gives its output, the access key that signed its last request,
/// and whether it asked for metadata.
fn run(home: &Scratch, variables: &[(&str, &str)], sql: &str) -> (String, Option<String>, bool) {
    let (server, mut command) = (cloud(), Command::new(env!("CARGO_BIN_EXE_zeolite")));
    let url = format!("http://{}", server.host);
    command.env_clear().env("HOME", home.path("")).envs(variables.iter().copied());
    command.env("AWS_ENDPOINT_URL", &url).env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url);
    let output = command.args(["--format", "tsv", "--no-header", "-c", sql]).output().unwrap();
    let requests = server.requests();
    let signature = requests.last().and_then(|request| request.header("authorization"));
    let key = signature.and_then(|signature| signature.split(['=', '/']).nth(1)).map(String::from);
    let asked = requests.iter().any(|request| request.line.contains("/latest/"));
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), key, asked)
}

#[test]
fn the_machine_is_asked_only_if_a_setting_says_so() {
    let (home, read) = (Scratch::new(), "FROM 's3://open/t.csv'");
    let source = |variables: &[(&str, &str)], settings: &str| {
        let (output, key, asked) = run(&home, variables, &format!("{settings}{read}"));
        assert!(output.ends_with("1\n"), "{output}");
        (key.unwrap_or_default(), asked)
    };
    let of_machine =
        "SET fs.s3a.aws.credentials.provider = org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider;";
    assert_eq!(source(&[], ""), ("".into(), false));
    assert_eq!(source(&[], of_machine), ("machine".into(), true));
    assert_eq!(source(&[("AWS_EC2_METADATA_DISABLED", "true")], of_machine), ("".into(), false));

    let keys = |name: &str| format!("[{name}]\naws_access_key_id = {name}\naws_secret_access_key = hush\n");
    home.put(".aws/credentials", keys("work") + &keys("default"));
    assert_eq!(source(&[], ""), ("default".into(), false));
    assert_eq!(source(&[("AWS_PROFILE", "work")], ""), ("work".into(), false));
    let variables = [("AWS_ACCESS_KEY_ID", "variable"), ("AWS_SECRET_ACCESS_KEY", "hush")];
    assert_eq!(source(&variables, of_machine), ("variable".into(), false));
    let settings = "SET spark.hadoop.fs.s3a.access.key = setting; SET fs.s3a.secret.key = hush;";
    assert_eq!(source(&variables, settings), ("setting".into(), false));
    assert_eq!(source(&variables, &format!("{settings} SET fs.s3a.bucket.open.access.key = own;")).0, "own");
    assert_eq!(source(&variables, &format!("{settings} RESET;")).0, "variable");
    assert_eq!(source(&variables, "SET fs.s3a.aws.credentials.provider = AnonymousAWSCredentialsProvider;").0, "");
}

#[test]
fn missing_credentials_are_explained() {
    let (output, _, asked) = run(&Scratch::new(), &[], "FROM 's3://closed/t.csv'");
    assert!(
        output.contains("403 Forbidden (AccessDenied)") && output.contains("AWS_ACCESS_KEY_ID") && !asked,
        "{output}"
    );
    let (output, _, asked) = run(&Scratch::new(), &[("AWS_ACCESS_KEY_ID", "half")], "FROM 's3://open/t.csv'");
    assert!(output.contains("together") && !asked, "{output}");
}

#[test]
fn keys_are_never_shown() {
    let (scratch, server) = (Scratch::new(), cloud());
    let mut shown = scratch.rows(&format!("SET fs.s3a.endpoint = http://{}", server.host));
    for key in ["access.key", "secret.key", "session.token"] {
        shown.extend(scratch.rows(&format!("SET spark.hadoop.fs.s3a.{key} = hush")));
    }
    for sql in [
        "SET",
        "SELECT '${spark.hadoop.fs.s3a.secret.key}'",
        "EXPLAIN EXTENDED FROM 's3://open/t.csv'",
        "FROM 's3://closed/t'",
        "COPY (SELECT 1) TO 's3://closed/t'",
        "FROM 's3a://me:hush@open/t.csv'",
    ] {
        shown.push(format!("{:?}", scratch.try_rows(sql)));
    }
    shown.push(format!("{:?}", scratch.session.sql("FROM 's3://open/t.csv'").unwrap()));
    assert!(server.requests().iter().all(|request| request.header("x-amz-security-token") == Some("hush")));
    assert!(shown.concat().contains("AccessDenied") && !shown.concat().contains("hush"), "{shown:#?}");
}
