package secretfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/testkit/must"
)

func renewal() secretfile.Credentials {
	return secretfile.Credentials{
		AccessKey: "NEW", SecretKey: "new-secret", Endpoint: "http://admin.internal", Replaces: "OLD",
		Result: `{"accessKey":"NEW","name":"ci","secretKey":"new-secret"}`,
	}
}

func targetWith(t *testing.T, format secretfile.Format, content string) secretfile.Target {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return secretfile.Target{
		Path: path, Format: format, Owner: secretfile.Owner{User: "web", KeyName: "ci", AccessKey: "OLD"},
	}
}

func deliver(t *testing.T, target secretfile.Target, credentials secretfile.Credentials) string {
	t.Helper()
	reservation := must.Get(secretfile.Lock(t.Context(), []string{target.Path}, nil))(t)
	defer reservation.Release()
	must.Succeed(t, reservation.Stage(target, credentials))
	must.Succeed(t, reservation.Deliver(target, credentials))
	reservation.Unstage(target)
	return string(must.Get(os.ReadFile(target.Path))(t))
}

type renewalCase struct {
	format secretfile.Format
	// text has the lines that only the old file has after "-|", and those that only the new one has after "+|".
	text string
}

func (c renewalCase) side(keep byte) string {
	var text strings.Builder
	for line := range strings.Lines(c.text[1:]) {
		isMarked := strings.HasPrefix(line[1:], "|")
		if !isMarked {
			text.WriteString(line)
		} else if line[0] == keep {
			text.WriteString(line[2:])
		}
	}
	return text.String()
}

const addedSecret = `+|---
+|apiVersion: v1
+|kind: Secret
+|metadata:
+|  name: web-ci
+|type: Opaque
+|stringData:
+|  AWS_ACCESS_KEY_ID: NEW
+|  AWS_SECRET_ACCESS_KEY: new-secret
+|  AWS_ENDPOINT_URL: http://admin.internal
`

func renewalCases() map[string]renewalCase {
	return map[string]renewalCase{
		"dotenv": {secretfile.Dotenv, `
# Café settings
PEM="first line
AWS_ACCESS_KEY_ID=part of the value
last line"
-|export AWS_ACCESS_KEY_ID="OLD" # the key
+|export AWS_ACCESS_KEY_ID=NEW # the key
-|AWS_SECRET_ACCESS_KEY = 'old secret'
+|AWS_SECRET_ACCESS_KEY = new-secret
-|AWS_SESSION_TOKEN=stale
AWS_ENDPOINT_URL=https://s3.example.com
TITLE=it's bare
PASSED_ON
`},
		"script": {secretfile.Env, `
use nix
export AWS_PROFILE=mine AWS_PAGER=
-|export AWS_ACCESS_KEY_ID=OLD; echo hello
+|export AWS_ACCESS_KEY_ID=NEW; echo hello
-|export AWS_SECRET_ACCESS_KEY='it'\''s old'
+|export AWS_SECRET_ACCESS_KEY=new-secret
export AWS_ENDPOINT_URL=https://s3.example.com
export AWS_REGION=eu-west-1
unset AWS_SESSION_TOKEN AWS_SECURITY_TOKEN AWS_DEFAULT_PROFILE AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE
+|unset AWS_CREDENTIAL_EXPIRATION
+|unset AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL_STS AWS_IGNORE_CONFIGURED_ENDPOINT_URLS
`},
		"kubernetes": {secretfile.Kubernetes, `
kind:   ConfigMap
data: {  spaced:   out }
--- # the store
# Do not rename.
apiVersion: v1
kind: Secret
metadata:
  name: chosen
  namespace: billing
  labels:
    app: web
data:
-|  AWS_ACCESS_KEY_ID: T0xE
+|  AWS_ACCESS_KEY_ID: TkVX
stringData:
-|  AWS_SECRET_ACCESS_KEY: old-secret # rotated
+|  AWS_SECRET_ACCESS_KEY: new-secret # rotated
  AWS_ENDPOINT_URL: https://s3.example.com
  DATABASE_URL: "postgres://db"
---
kind: Secret
metadata: {name: web-ci}
stringData: {AWS_ACCESS_KEY_ID: ANOTHER}
`},
		"a new Secret": {secretfile.Kubernetes, `
kind: Secret
type: kubernetes.io/tls
` + addedSecret},
		"beside a Secret about something else": {secretfile.Kubernetes, `
kind: Secret
metadata: {name: postgres, namespace: db}
stringData: {PASSWORD: hunter2}
` + addedSecret},
		"one key in two profiles": {secretfile.AWS, `
[default]
-|aws_access_key_id = OLD
-|aws_secret_access_key = old-secret
+|aws_access_key_id = NEW
+|aws_secret_access_key = new-secret
endpoint_url = https://s3.example.com
region = eu-west-1
[another-server]
aws_access_key_id = OLD
aws_secret_access_key = old-secret
endpoint_url = https://old.example.com
[inside]
-|aws_access_key_id = OLD
-|aws_secret_access_key = old-secret
+|aws_access_key_id = NEW
+|aws_secret_access_key = new-secret
endpoint_url = https://s3.example.com
`},
		"an application's own JSON": {secretfile.JSON, `
{
  "Version": 3,
-|  "accessKey": "OLD",
+|  "accessKey": "NEW",
  "created": "2020",
  "expiration": "30d",
  "name": "billing",
  "policy": 5,
-|  "secretKey": "old-secret"
+|  "secretKey": "new-secret"
}
`},
		"an application's own JSON with AWS's names": {secretfile.JSON, `
{
-|  "AccessKeyId": "OLD",
+|  "AccessKeyId": "NEW",
  "Expiration": 3600,
-|  "SecretAccessKey": "old-secret",
+|  "SecretAccessKey": "new-secret",
  "Version": 3,
  "name": "billing"
}
`},
		"an earlier result": {secretfile.JSON, `
{
-|  "accessKey": "OLD",
-|  "impliedPolicy": true,
-|  "name": "stale",
+|  "accessKey": "NEW",
+|  "name": "ci",
  "note": "mine",
-|  "secretKey": "old-secret"
+|  "secretKey": "new-secret"
}
`},
		"aws": {secretfile.AWS, `
[default]
aws_access_key_id=ANOTHER

[renamed]
-|aws_access_key_id=OLD
+|aws_access_key_id = NEW
-|aws_secret_access_key = old-secret
+|aws_secret_access_key = new-secret
-|aws_session_token = stale
s3 =
  endpoint_url = https://nested.example.com
+|endpoint_url = http://admin.internal
+|region = us-east-1

; The last one.
[last]
`},
		"rclone": {secretfile.Rclone, `
[drive]
type = drive
+|
+|[web-ci]
+|type = s3
+|provider = Other
+|no_check_bucket = true
+|access_key_id = NEW
+|secret_access_key = new-secret
+|endpoint = http://admin.internal
`},
		"json": {secretfile.JSON, `
{
-|  "accessKey": "OLD",
+|  "accessKey": "NEW",
-|  "expiration": "2030-01-01T00:00:00Z",
  "note": "mine",
-|  "secretKey": "old-secret"
+|  "secretKey": "new-secret"
}
`},
	}
}

func TestOnlyTheCredentialsChangeHoweverTheFileWasSaved(t *testing.T) {
	encodings := map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "a BOM": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for name, test := range renewalCases() {
		for saved, codec := range encodings {
			for _, ending := range []string{"\n", "\r\n"} {
				encode := func(text string) string {
					return must.Get(codec.NewEncoder().String(strings.ReplaceAll(text, "\n", ending)))(t)
				}
				target := targetWith(t, test.format, encode(test.side('-')))
				if got, want := deliver(t, target, renewal()), encode(test.side('+')); got != want {
					t.Fatalf("%s in %s with %q:\n%s\nwant:\n%s", name, saved, ending, got, want)
				}
				target.Owner.AccessKey = "NEW"
				if held := must.Get(target.Read())(t); held.AccessKey != "NEW" || held.SecretKey != "new-secret" {
					t.Errorf("%s in %s with %q reads back as %+v", name, saved, ending, held)
				}
			}
		}
	}
}

func TestALastLineWithoutAnEndingStaysWhole(t *testing.T) {
	for format, text := range map[secretfile.Format]string{
		secretfile.Dotenv: "A=b", secretfile.Env: "export A=b", secretfile.AWS: "[web-ci]\noutput = json",
		secretfile.Rclone: "[other]\ntype = local", secretfile.Kubernetes: "kind: ConfigMap",
	} {
		if got := deliver(t, targetWith(t, format, text), renewal()); !strings.HasPrefix(got, text+"\n") {
			t.Errorf("%s: %q", format, got)
		}
	}
}

func TestAFileThatCannotTakeCredentialsIsRefusedAndNotQuoted(t *testing.T) {
	for _, test := range []struct {
		format secretfile.Format
		text   string
	}{
		{secretfile.Dotenv, "A=\"marker\nB=c\n"},
		{secretfile.Dotenv, "[marker]\nkey = value\n"},
		{secretfile.Dotenv, "marker\n"},
		{secretfile.Dotenv, "A=marker\rB=c\r"},
		{secretfile.AWS, "[marker]\rregion = x\r"},
		{secretfile.Dotenv, "A=marker\xff\n"},
		{secretfile.Env, "export AWS_SECRET_ACCESS_KEY=$(pass show marker)\n"},
		{secretfile.Dotenv, "AWS_SECRET_ACCESS_KEY=marker\nAWS_SECRET_ACCESS_KEY=old\n"},
		{secretfile.Env, "if dev; then\n AWS_SECRET_ACCESS_KEY=marker\nelse\n AWS_SECRET_ACCESS_KEY=old\nfi\n"},
		{secretfile.Env, "version: 1\nusers: {marker: {}}\n"},
		{secretfile.Kubernetes, "version: 1\nusers: {marker: {}}\n"},
		{secretfile.Kubernetes, "kind: Secret\nstringData: {a: *marker}\n"},
		{secretfile.Kubernetes, "kind: Secret\nsops: {mac: marker}\n"},
		{secretfile.Kubernetes, "kind: Secret\nstringData: {AWS_ACCESS_KEY_ID: &a marker, OTHER: *a}\n"},
		{secretfile.Kubernetes, "kind: Secret\n---\nkind: Secret\n"},
		{secretfile.Kubernetes, "kind: Secret\n...\nkind: marker\n"},
		{secretfile.Kubernetes, "--- marker\n"},
		{secretfile.AWS, "A=marker\n"},
		{secretfile.AWS, "[web-ci]\nrole_arn = marker\n"},
		{secretfile.Rclone, "# Encrypted\n\nRCLONE_ENCRYPT_V0:\nmarker\n"},
		{secretfile.Rclone, "[web-ci]\ntype = marker\n"},
		{secretfile.JSON, `{"name": "marker"}`},
		{secretfile.CredentialProcess, `["marker"]`},
	} {
		err := targetWith(t, test.format, test.text).Check(renewal())
		if err == nil || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s %q: %v", test.format, test.text, err)
		}
	}
}

func TestDistinctOwnersGetDistinctSecrets(t *testing.T) {
	long := strings.Repeat("a", 70)
	seen := map[string]secretfile.Owner{}
	for _, owner := range []secretfile.Owner{
		{}, {User: "s3", KeyName: "session"}, {User: "web"}, {User: "Web"}, {User: "web-ci"}, {User: "web_ci"},
		{User: "web", KeyName: "ci"}, {User: "web", KeyName: "CI"}, {User: "web", KeyName: "ci-a"},
		{User: "web-ci", KeyName: "a"}, {User: "web", AccessKey: "ONE"}, {User: "web", AccessKey: "TWO"},
		{User: "web", AccessKey: "ROTTERDAMBACKUP00001"}, {User: "web", AccessKey: "ROTTERDAMBACKUP00002"},
		{User: "東京"}, {User: "大阪"}, {User: long + "1"}, {User: long + "2"},
	} {
		target := targetWith(t, secretfile.Kubernetes, "")
		target.Owner = owner
		deliver(t, target, renewal())
		name := target.EntryName()
		if other, taken := seen[name]; taken {
			t.Errorf("%+v and %+v are both %s", owner, other, name)
		}
		seen[name], target.Name = owner, name
		must.Succeed(t, target.CheckLayout())
	}
	first := secretfile.Owner{User: "web", AccessKey: "ONE"}
	third := secretfile.Owner{User: "web", AccessKey: keyid.Of(keyid.Of("ONE").Rotate()).Rotate()}
	if !first.SameKey(third) {
		t.Errorf("%s does not keep the name of its predecessors", third.AccessKey)
	}
}

// Whatever a file holds, credentials either go in and read back, or are refused.
func FuzzDeliveredCredentialsReadBack(f *testing.F) {
	formats := []secretfile.Format{
		secretfile.Dotenv, secretfile.Env, secretfile.Kubernetes, secretfile.AWS, secretfile.Rclone,
	}
	for _, test := range renewalCases() {
		for i := range formats {
			f.Add(uint8(i), test.side('-'), `a "b" $c #d`)
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, text, secret string) {
		target := targetWith(t, formats[int(choice)%len(formats)], text)
		credentials := renewal()
		credentials.SecretKey = "s" + strings.ToValidUTF8(strings.ReplaceAll(secret, "\x00", ""), "")
		if target.Check(credentials) != nil {
			return
		}
		written := deliver(t, target, credentials)
		target.Owner.AccessKey = "NEW"
		if held, err := target.Read(); err != nil || held.SecretKey != credentials.SecretKey {
			t.Errorf("%s: %q reads back as %+v, %v", target.Format, written, held, err)
		}
	})
}
