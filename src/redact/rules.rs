//! The table of masking rules.
//!
//! In a rule's examples, each secret is between `«` and `»`. A test checks that the rule masks exactly those parts, in
//! text and inside JSON, and that no rule touches what any rule `leaves`. `syntax` has the pieces in braces.

use std::ops::Range;

use super::{TextKind, assignment, private_key};

#[cfg_attr(not(test), expect(dead_code, reason = "the examples are for readers and tests"))]
pub struct Rule {
    /// A quick expression that matches wherever the rule could, even if the text is still escaped as JSON.
    pub cue: &'static str,
    pub finder: Finder,
    pub masks: &'static [&'static str],
    pub leaves: &'static [&'static str],
}

pub enum Finder {
    /// Each group that it captures is a secret. So an alternative with no group is an exception, which skips its text.
    Pattern(&'static str),
    Function(fn(&str, TextKind) -> Vec<Range<usize>>),
    /// The rule is about JSON's structure, so `json` applies it, and its examples are JSON.
    JsonScanner,
}

/// In JSON, an escaped line break before `auth` hides the start of the word.
const SECRET_NAME_CUE: &str = r"{SECRET_NAME_ENDING} (?:[^a-z]|$) | (?i:auth)";

pub const RULES: &[Rule] = &[
    // A value under a secret's key in JSON, or in a pair of a name and a value.
    Rule {
        cue: SECRET_NAME_CUE,
        finder: Finder::JsonScanner,
        masks: &[
            r#"{"login_password":"«hunter»","apiKey":"«a b»","credentials":{"ops":["«hunter»"]}}"#,
            r#"[{"name":"DB_PASSWORD","value":"«hunter»"},{"Value":"«hunter»","Key":"api_token"}]"#,
            r#"{"db_********":"«hunter»","db_$REDACTED$ (2)":"«hunter»"}"#,
        ],
        leaves: &[
            r#"{"password_file":"key","ask_pass":false,"token":"{{ token }}","max_tokens":100000}"#,
            r#"{"api_token":"VARIABLE IS NOT DEFINED!","password":["This field is required."],"jsonwebtoken":"^9.0.2"}"#,
            r#"{"admin_token":{"msg":"non-zero return code","stderr":"sealed"},"secret":{"secretName":"web-tls"}}"#,
            r#"{"name":"Rotate the password","value":"weekly","proxy_pass":"http://127.0.0.1:8080"}"#,
        ],
    },
    // A value that is assigned to a secret's name in text.
    Rule {
        cue: SECRET_NAME_CUE,
        finder: Finder::Function(assignment::find_secrets),
        masks: &[
            "+password = «correct horse battery»\n+port = 81",
            "-  db_password: «s3cret»\n   secret_id: «hunter»\n   client-key-data: «LS0tLS1C»\n   pass: «hunter»",
            "export AWS_SECRET_ACCESS_KEY=«wJalr/K7»\nAPP_KEY=«base64:abc=»",
            "PGPASSWORD=«hunter» psql -h db; mount -o user=ops,dbpass=«hunter»",
            "login --token «abc» --verbose --password='«two words»' -storepass «hunter»",
            "https://example.invalid/?a=1&api_key=«abc»&b=2",
            "curl -d '{\"clientSecret\": \"«a\\\"b»\", \"id\": 7}' -H 'X-Api-Key: «abc»'",
            "{'name': 'ops', 'password': b'«hunter»'} {u'db_pass': u'«hunter»'}",
            "echo \"{\\\"token\\\": \\\"«abc»\\\"}\"",
            "- user: {name: ops, password: «hunter»}",
            "  token: |\n    «first»\n«    second»\n  port: 81",
            "password=«-hunter» $db['password'] = '«hunter»';",
            "the new token: «a1b2c3d4e5» was issued, and the old token: «qXbTrwZkLp» was not",
            "passwords:\n  - «hunter»\ntoken: |+\n  «first»\n«»\n«  second»\nport: 81",
            "{\"tokens\": [\"«abc»\"]} password: '«it''s»'",
            "userPassword:: «aHVudGVy»\nENV DB_PASSWORD «hunter»\ncurl -H 'api-key: «hunter»' --token \\\n  «abc»",
            "login failed with password: '«hunter»'",
            "db_********: «two words»\n********=«hunter»\n$REDACTED$: «hunter»\nlogin --$REDACTED$ «hunter»",
        ],
        leaves: &[
            "Error while resolving value for 'password': 'vault_db_password' is undefined",
            "Error while resolving value for 'login_password': object of type 'dict' has no attribute 'db'",
            "ansible_become_password: 'become_pass_2' is undefined",
            "SyntaxError: Unexpected token: '}' at line 3\nUnexpected token: 'else'",
            "error: failed to read secret: \"db-creds\" not found in namespace prod",
            "cannot mount secret: app-tls-2024\nsecret: \"db-creds-v2\" already exists",
            "could not refresh the token: connection refused\nvault_token: permission denied",
            "bash: line 1: DB_PASSWORD: unbound variable\nbash: get_token: command not found",
            "ExpiredToken: The token has expired\nldap.INVALID_CREDENTIALS: {'desc': 'Invalid credentials'}",
            "Using --password via the CLI is insecure, and --token cannot be used",
            "GET http://user-auth:8080/healthz failed for registry.invalid/team/auth:1.24.3-alpine",
            "DB_PASSWORD:  <set to the key 'password' in secret 'db'>\npassword:  16 bytes\npassword:\n  type: str",
            "connect(host=host, password=db_password)\nprivate_key: /home/Ops/.ssh/id_rsa\nssh_private_key: files/id",
            "invalid token: ExpiredSignatureError",
            "FATAL: password authentication failed for user \"ops\"\nPermission denied (publickey,password).",
            "Enter password: ERROR 1045 (28000): Access denied for user 'root'@'localhost' (using password: NO)",
            "Password: su: Authentication failure\nPassword: Sorry, try again.",
            "cat: /etc/passwd: No such file or directory\npasswd: password updated successfully",
            "htpasswd: illegal option\n-passwd:         files\n+passwd:         files sss",
            "-password sufficient pam_unix.so\n%ops ALL=(ALL) NOPASSWD: ALL\nPasswordAuthentication no",
            "ansible-playbook --ask-become-pass site.yml; docker login --password-stdin --password $PASSWORD",
            "The --password option is deprecated; use --token to authenticate",
            "proxy_pass: http://127.0.0.1:8080\nfastcgi_pass = backend\nsmtp_auth: plain",
            "tests_pass=1200 tests_fail=3\nmin_password = 14 # characters\ntoken = 30s\n--- PASS: TestLogin2Users",
            "password: \"{{ vault_db_password }}\"\nupdate_password: on_create\ntoken_ttl: 3600",
            "private_key: /etc/ssl/a.key\nwhen: token == 'x' and bypass=1\nuser name=ops password= state=present",
            "    token = fetch_token(url)\n    connect(password=password, api_key=self.key)",
            "********: Name or service not known\nconnect to ********:5432: timed out",
        ],
    },
    // The same in a pair of a name and a value, in YAML, JSON or Python. The second line may have a diff's sign.
    Rule {
        cue: SECRET_NAME_CUE,
        finder: Finder::Pattern(
            r#"(?i) \b(?:name|key) ["']? \ *[:=]\ * u?["']? [a-z0-9_.-]*{SECRET_NAME_ENDING} ["']?
            \s* [,\n\ ] [\s+-]* u?["']? value ["']? \ *[:=]\ * u? ( '[^'\n]+' | "[^"\n]+" | [^\s,}]+ )"#,
        ),
        masks: &[
            "- name: DB_PASSWORD\n  value: «hunter»",
            "{u'key': u'api_token', u'value': u'«a b»'}",
            r#"<property name="password" value="«hunter»"/>"#,
        ],
        leaves: &["- name: DB_PASSWORD_FILE\n  value: db.txt"],
    },
    // The same in XML, in PHP and in a command that stores a setting.
    Rule {
        cue: SECRET_NAME_CUE,
        finder: Finder::Pattern(
            r#"(?i) < [a-z_.-]*{SECRET_NAME_ENDING} > ([^<\n]+) </
            | \bdefine\(\ * ["'] [a-z0-9_]*{SECRET_NAME_ENDING} ["'] ,\ * ( '[^'\n]+' | "[^"\n]+" )
            | \b(?:config|configure)\ set\ + [\w./:-]*{SECRET_NAME_ENDING} \ + {SECRET_ARGUMENT}"#,
        ),
        masks: &[
            "<db.password>«hunter»</db.password>",
            "define('DB_PASSWORD', '«hunter»');",
            "aws configure set aws_secret_access_key «hunter»",
        ],
        leaves: &[
            "<password-file>db.txt</password-file>",
            "aws configure set region eu-west-1",
        ],
    },
    // A password after a keyword of a configuration file, or in a connection string.
    Rule {
        cue: r"(?i: pass | masterauth | bindpw | rootpw | pwd= | psk= ) | {MASKED}",
        finder: Finder::Pattern(
            r"(?: \b(?:requirepass|masterauth|auth_pass|bindpw|rootpw) | (?m:^[\ \t+-]*) (?:require|auth_|master){MASKED}
                | \blogin\ \S+\s+(?:password|{MASKED}) ) [\ \t]+ {SECRET_ARGUMENT}
            | (?: (?i:;\ *pwd=) | \bpsk= | -pass(?:in|out)?\ +pass: ) {SECRET_ARGUMENT}",
        ),
        masks: &[
            "requirepass «hunter»",
            "  auth_pass «hunter»\nrootpw\t\t«hunter»",
            "machine db login ops password «hunter»",
            "Server=db;Pwd=«hunter»;Port=1",
            "psk=«hunter»",
        ],
        leaves: &["TTY=pts/0 ; PWD=/root ; USER=root", "the login password has expired"],
    },
    // A password in a URL. A port or an image's digest is none.
    Rule {
        cue: r"(?: :(?:\\?/){2} | {MASKED} ) \S* @ | @tcp\(",
        finder: Finder::Pattern(
            r#"://[^\s/:@]*: (?: \d{1,5}[/?,'] | [^\s@]*@sha\d+: )
            | :// [^\s/:"]* : ([^\s/"<>]+) @
            | :// [\w.*$%-]+ : ([^\s@"<>]+) @                   # with a slash in it
            | {MASKED} [\w.-]* : ([^\s/@"<>:]+) @ [\w*$]        # the scheme is masked with the user
            | https?:// ([\w-]{20,}) @                          # a token in place of the user
            | \w : ([^\s:"'=]+) @tcp\(                          # Go's form"#,
        ),
        masks: &[
            "https://ops:«p@ss»@example.invalid/repo.git https://ops@example.invalid:«12#x»@proxy:3128",
            "postgres://ops:«1a/b»@db redis://:«hunter»@cache ops:«hunter»@tcp(db:3306)/shop",
            "********://ops:«hunter»@db $REDACTED$://$REDACTED$:«a/b»@db ********:«hunter»@db",
            "https://«0123456789abcdefghij»@example.invalid/repo.git",
        ],
        leaves: &[
            "pulling docker://nginx:1.25@sha256:abcd and oci://registry:5000/app:2@sha256:abcd",
            "https://example.invalid:8443/users/@ops and http://web:80?mail=ops@example.invalid",
            "ssh://git@example.invalid:22/repo.git",
        ],
    },
    // A signature or a key in a URL's query, or a webhook's address.
    Rule {
        cue: r"(?i: sig= | signature= | key= ) | hooks\.slack | webhooks | api\.telegram",
        finder: Finder::Pattern(
            r#"(?i: [?&;] (?:sig|key|(?:x-amz-|x-goog-)?signature) ) = ([^\s&"'\\<]{8,})
            | hooks\.slack\.com/services/ ([A-Za-z0-9/]{20,})
            | discord(?:app)?\.com/api/webhooks/\d+/ ([\w-]{10,})
            | api\.telegram\.org/bot\d+: ([\w-]{10,})"#,
        ),
        masks: &[
            "https://store.invalid/blob?sv=1&sig=«abc%2Fdefgh»&se=2 https://s3.invalid/a?X-Amz-Signature=«0123abcd»",
            "hooks.slack.com/services/«TEXAMPLE/BEXAMPLE/example»",
            "discord.com/api/webhooks/12/«example-example» api.telegram.org/bot12:«example-example»/send",
        ],
        leaves: &["https://example.invalid/list?key=name", "killed by sig=SIGKILL"],
    },
    // The credentials in an HTTP header.
    Rule {
        cue: r"(?i:authorization) | Bearer | {MASKED}",
        finder: Finder::Pattern(
            r#"(?i: \b authorization | {MASKED} ) \\?["']? \s* [:=] \s* \\?["']?
                (?: {AUTHORIZATION_SCHEME} | {MASKED} ) \ + ([^\s"'\\]+)
            | \bBearer\ + ([A-Za-z0-9._~+/=-]{20,})"#,
        ),
        masks: &[
            "Authorization: Basic «b3BzOng=»\nAuthorization: ApiKey «abc»",
            r#"curl -H "authorization: token «abc»""#,
            "Bearer «0123456789abcdefghij»",
        ],
        leaves: &["expected a Bearer token", "Authorization: Bearer {{ token }}"],
    },
    // The body of a private key.
    Rule {
        cue: "-----BEGIN",
        finder: Finder::Function(private_key::find_secrets),
        masks: &[
            "-----BEGIN OPENSSH PRIVATE KEY-----\n«b3BlbnNz»\n«aC1rZXk=»\n-----END OPENSSH PRIVATE KEY-----",
            "------BEGIN EC PRIVATE KEY-----\n-Proc-Type: 4,ENCRYPTED\n-\n-«b3BlbnNz»\n------END EC PRIVATE KEY-----",
            r"key=-----BEGIN PRIVATE KEY-----\n«b3BlbnNz»\n«aC1rZXk=»\n-----END PRIVATE KEY-----\n",
            "-----BEGIN PRIVATE KEY----- «QUJDREVGR0hJSktMTU5PUFFSU1RVVldY aC1rZXk=» -----END PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\n«QUJDREVGR0hJSktMTU5PUFFSU1RVVldY»\n«aC1r»\nerror: the key is cut short",
        ],
        leaves: &[
            "the file must start with -----BEGIN RSA PRIVATE KEY----- but starts with ssh-rsa\nsee the manual",
            "expected -----BEGIN PRIVATE KEY----- and -----END PRIVATE KEY----- around the key",
            "Expecting: -----BEGIN PRIVATE KEY-----\nAborting\nin /usr/lib/python3/dist/packages/openssl/crypto",
            "-----BEGIN CERTIFICATE-----\nQUJDREVGR0hJSktMTU5PUFFSU1RVVldY\n-----END CERTIFICATE-----",
        ],
    },
    // A password in SQL.
    Rule {
        cue: r"(?i: identified | password ) | {MASKED}",
        finder: Finder::Pattern(
            r#"(?: (?i: \bidentified\ (?:(?:with|via)\ \S+\ )?(?:by|as|using)
                      | \b (?: with|encrypted|(?:no)?login|superuser|createdb|(?:user|role)\ \S+ ) \s+ (?:password|{MASKED})
                      | \bset\ password\ for\ \S+\ *= )
                 | PASSWORD
               ) \s+ {SQL_STRING}
            | (?i: \bpassword\( ) {SQL_STRING}
            | \bIDENTIFIED\ BY\ ([\w\#$]+) (?:;|$|\ [A-Z]{2})"#,
        ),
        masks: &[
            "CREATE USER ops IDENTIFIED BY '«hunter»'; CREATE USER app IDENTIFIED BY «hunter»;",
            "ALTER ROLE ops PASSWORD '«it''s»'; update user set a = password('«hunter»')",
            "psql -c \"create user app with encrypted password '«hunter»'\"",
            r#"psql -c 'alter user app password '"'"'«hunter»'"'"''"#,
            "alter user app with $REDACTED$ '«hunter»'",
        ],
        leaves: &[
            "the option password 'db_password' is not set",
            "hosts are identified by name",
        ],
    },
    // MySQL's password, which is joined to its option. `mysql` may also be a user or a container.
    Rule {
        cue: r"mysql | mariadb | 7z | {MASKED}",
        finder: Finder::Pattern(
            r"(?: \s-[ugoh] | \s-i?name | \s--(?:user|owner|group|name|host) | \b(?:su|chown|chgrp|mkdir)(?:\ -\w*)* ) [\ =]
                (?: mysql | mariadb | {MASKED} )
            | {PROGRAM_START} (?: mysql | mariadb | 7z | {MASKED} ) [a-z-]* {OTHER_ARGUMENTS}
                (?: -p\d+:\d | -p {SECRET_ARGUMENT} )",
        ),
        masks: &[
            "mysqldump -u root -p«hunter» shop; mysql -e 'select 1; select 2' -p«hunter»",
            "sudo -u mysql /usr/bin/mysql \\\n  -p'«two words»'",
            "docker exec db $REDACTED$ -uroot -p«hunter»",
        ],
        leaves: &[
            "sudo -u mysql mkdir -pv /var/lib/x",
            "find /var/lib/mysql -print -perm 600; find / -name mysql -print",
            "docker run mariadb -p3306:3306; mysql -p shop",
        ],
    },
    // A password after a short option, which means that only to these programs.
    Rule {
        cue: r"sshpass | \ login | mongo | cqlsh | redis-cli | valkey-cli | ldap | sqlcmd | ipmitool | mosquitto_ | zip
            | snmp | openssl",
        finder: Finder::Pattern(
            r"{PROGRAM_START}
            (?: sshpass\ +(?:-v\ +)?-p\ *
              | (?: (?:docker|podman|buildah|skopeo|oc|az|cf|helm\ registry)\ login | mongo[a-z]* | cqlsh )
                {OTHER_ARGUMENTS} -p\ +
              | (?:redis|valkey)-cli {OTHER_ARGUMENTS} -a\ +
              | ldappasswd {OTHER_ARGUMENTS} -[was]\ + {SECRET_ARGUMENT} {OTHER_ARGUMENTS} -[was]\ +
              | ldap[a-z]+ {OTHER_ARGUMENTS} -[xZvL]*w\ *
              | (?: sqlcmd | ipmitool | mosquitto_[ps]ub | (?:un)?zip ) {OTHER_ARGUMENTS} -P\ *
              | snmp[a-z]+ {OTHER_ARGUMENTS} (?: -A\ + {SECRET_ARGUMENT} {OTHER_ARGUMENTS} -X | -[AXc] ) \ +
              | openssl {OTHER_ARGUMENTS} -k\ +
            )
            {SECRET_ARGUMENT}",
        ),
        masks: &[
            "sshpass -p «hunter» ssh -p 22 web1",
            "docker login -u ops -p «hunter» && mongosh -u ops -p «hunter»",
            "redis-cli -h cache -a '«two words»'",
            "ldapadd -x -D cn=admin -w «hunter»; ldappasswd -w «hunter» -s «hunter» uid=ops",
            "sqlcmd -U sa -P «hunter»; snmpwalk -v3 -A «hunter» -X «hunter» switch1",
        ],
        leaves: &[
            "docker run -p 80:80 web",
            "ldapsearch -x -W -b dc=example",
            "mongosh -p --quiet",
        ],
    },
    // The same after a program whose name is masked.
    Rule {
        cue: "{MASKED}",
        finder: Finder::Pattern(
            r#"(?: (?m:^) | [;|&"'(]\ * | bin/ | sudo\  ) [a-z]* {MASKED} [a-z-]* {OTHER_ARGUMENTS}
            (?: -[pP]\ +\d+\b | -[pPwa]\ + {SECRET_ARGUMENT} | -u\ +["']?[^\s:"']+: ([^\s"']+) )"#,
        ),
        masks: &["******** -U ops -P «hunter»", "cd /srv && $REDACTED$-cli -a «hunter»"],
        leaves: &["ssh ******** -p 22", "psql -U ******** -w shop", "******** -p 8080"],
    },
    // A password that follows a user's name in one argument.
    Rule {
        cue: "curl | smbclient | lftp",
        finder: Finder::Pattern(
            r#"\bcurl {OTHER_ARGUMENTS} (?:-[a-zA-Z]*[uU]|--(?:proxy-)?user) [\ =]?
                (?: ["'] [^\s:"']* : ([^\n"']+) | [^\s:"']* : ([^\s"']+) )
            | \bsmbclient {OTHER_ARGUMENTS} (?:-U|--user) [\ =]? ["']? [^\s%"']+ % ([^\s"']+)
            | \blftp {OTHER_ARGUMENTS} -u\ ["']? [^\s,"']+ , ([^\s"']+)"#,
        ),
        masks: &[
            "curl -sSu ops:«hunter» example.invalid; curl --user=ops:«hunter»",
            "curl 'http://web/?a=1&b=2' -u 'ops:«two words»'; curl -u :«hunter»",
            "smbclient //files/share -U ops%«hunter»",
        ],
        leaves: &["curl -u ops example.invalid:8080"],
    },
    // A password that is known by its place among a command's arguments.
    Rule {
        cue: r"passwd | rabbitmqctl | mysqladmin | vault\ ",
        finder: Finder::Pattern(
            r"{PROGRAM_START}
            (?: htpasswd\ +(?:-\w+\ +(?:\d+\ +)?)* -(?:\w*n\w*b|\w*b\w*n)\w*\ + (?:-\w+\ +(?:\d+\ +)?)* \S+
              | (?:ht|mosquitto_)passwd\ +(?:-\w+\ +(?:\d+\ +)?)* -\w*b\w*\ + (?:-\w+\ +(?:\d+\ +)?)* \S+\ +\S+
              | openssl\ passwd (?:\ +-salt\ \S+|\ +-[a-z]*\d)*
              | rabbitmqctl {OTHER_ARGUMENTS} (?:add_user|change_password|authenticate_user)\ +\S+
              | mysqladmin {OTHER_ARGUMENTS} password
              | vault\ operator\ unseal
            )
            \ + {SECRET_ARGUMENT}",
        ),
        masks: &[
            "htpasswd -b /etc/users ops «hunter»; htpasswd -c -bB -C 10 users ops «hunter»; htpasswd -nb ops «hunter»",
            "rabbitmqctl add_user ops «hunter» && mysqladmin -u root password '«hunter»'",
            "openssl passwd -6 «hunter»",
        ],
        leaves: &[
            "htpasswd -D /etc/users ops",
            "rabbitmqctl set_user_tags ops monitoring",
            "the mysqladmin password for root",
        ],
    },
    // A password that `echo` gives to a program.
    Rule {
        cue: r"passwd | password-stdin | sudo\ -S",
        finder: Finder::Pattern(
            r#"\becho\ + (?:-n\ +)? ["']? [^\s:"']+ : ([^\n"'|]*[^\s"'|]) ["']? \ *\|\ * (?:sudo\ )? chpasswd
            | \becho\ + (?:-n\ +)? {SECRET_ARGUMENT} \ *\|\ *
                (?: sudo\ -S | (?:sudo\ )? passwd\ --stdin | [^\n|;&]{0,300}? --password-stdin )"#,
        ),
        masks: &[
            "echo 'ops:«two words»' | sudo chpasswd",
            "echo «hunter» | docker login -u ops --password-stdin",
        ],
        leaves: &["echo $TOKEN | docker login --password-stdin"],
    },
    // The hashes of `/etc/shadow`: MD5, SHA-256, SHA-512, yescrypt, bcrypt and Argon2.
    Rule {
        cue: r"\$[1256ya]",
        finder: Finder::Pattern(r"( \$ (?:[156y]|2[aby]|argon2i?d?) \$ [A-Za-z0-9./$=,+]{20,} )"),
        masks: &["ops:«$6$salt$0123456789abcdefghij»:19000"],
        leaves: &["awk '{print $1$2}'"],
    },
    // A token with a well-known prefix.
    Rule {
        cue: "{API_TOKEN}",
        finder: Finder::Pattern(r"\b ({API_TOKEN})"),
        masks: &["«plg_0123456789abcdef»", "«eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.»"],
        leaves: &["npm_config_cache", "task-0123456789abcdef0123456789abcdef"],
    },
];
