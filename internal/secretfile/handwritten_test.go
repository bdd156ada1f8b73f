package secretfile_test

import (
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/secretfile"
)

func TestAHandWrittenFileStillReadsAfterDelivery(t *testing.T) {
	for name, file := range map[string]renewalCase{
		"a template with empty values": {secretfile.Dotenv, `
-|AWS_ACCESS_KEY_ID=` + "\t" + `# from the storage team
+|AWS_ACCESS_KEY_ID=NEW` + "\t" + `# from the storage team
-|AWS_SECRET_ACCESS_KEY= # fill in
+|AWS_SECRET_ACCESS_KEY=new-secret # fill in
AWS_ENDPOINT_URL=https://s3.example.com
`},
		"a template with credentials appended": {secretfile.Dotenv, `
-|AWS_SECRET_ACCESS_KEY=
+|AWS_SECRET_ACCESS_KEY=new-secret
AWS_ENDPOINT_URL=https://s3.example.com
-|AWS_ACCESS_KEY_ID=OLD
-|AWS_SECRET_ACCESS_KEY=old-secret
+|AWS_ACCESS_KEY_ID=NEW
+|AWS_SECRET_ACCESS_KEY=new-secret
`},
		"a JSON template": {secretfile.JSON, `
{
-|  "accessKey": "",
+|  "accessKey": "NEW",
-|  "expiration": "",
  "name": "myapp",
-|  "secretKey": ""
+|  "secretKey": "new-secret"
}
`},
		"another tool's session": {secretfile.CredentialProcess, `
-|{"Version":1,"AccessKeyId":"","SecretAccessKey":"","Expiration":"2026-12-01T10:00:00+0000"}
+|{"Version":1,"AccessKeyId":"NEW","SecretAccessKey":"new-secret"}
`},
		"a profile with colons": {secretfile.AWS, `
[mine]
-|aws_access_key_id: OLD
-|aws_secret_access_key: old=secret
+|aws_access_key_id = NEW
+|aws_secret_access_key = new-secret
endpoint_url: https://s3.example.com
region: eu-west-1
`},
		"a profile that held a session": {secretfile.AWS, `
[web-ci]
-|aws_access_key_id = OLD
-|aws_secret_access_key = old-secret
-|aws_security_token = stale
+|aws_access_key_id = NEW
+|aws_secret_access_key = new-secret
endpoint_url = https://s3.example.com
region = eu-west-1
`},
	} {
		if got := deliver(t, targetWith(t, file.format, file.side('-')), renewal()); got != file.side('+') {
			t.Errorf("%s became:\n%s", name, got)
		}
	}
}

func TestRenamedKeysLeaveTheUsualCredentialsAlone(t *testing.T) {
	for format, text := range map[secretfile.Format]string{
		secretfile.Dotenv: "AWS_ACCESS_KEY_ID=THEIRS\nAWS_SESSION_TOKEN=theirs\n",
		secretfile.Env:    "export AWS_ACCESS_KEY_ID=THEIRS\nexport AWS_SESSION_TOKEN=theirs\n",
		secretfile.Kubernetes: "kind: Secret\nmetadata:\n  name: web-ci\n" +
			"stringData:\n  AWS_ACCESS_KEY_ID: THEIRS\n  AWS_SESSION_TOKEN: theirs\n",
	} {
		target := targetWith(t, format, text)
		target.Keys = map[string]string{"AWS_ACCESS_KEY_ID": "S3_KEY", "AWS_SECRET_ACCESS_KEY": "S3_SECRET"}
		session, located := renewal(), target
		session.SessionToken, located.Endpoint = "ours", "https://s3.example.com"
		if target.Check(session) == nil || located.Check(renewal()) == nil {
			t.Errorf("%s takes a token or an endpoint in the place of another's", format)
		}
		added, isKept := strings.CutPrefix(deliver(t, target, renewal()), text)
		if !isKept || strings.Contains(added, "AWS_") || !strings.Contains(added, "new-secret") {
			t.Errorf("%s became:\n%s", format, added)
		}
	}
}

func TestASecretInAnotherNamespaceIsNotTakenOver(t *testing.T) {
	const text = "kind: Secret\nmetadata: {name: web-ci, namespace: one}\nstringData: {AWS_ACCESS_KEY_ID: OTHER}\n"
	target := targetWith(t, secretfile.Kubernetes, text)
	target.Namespace = "two"
	if got := deliver(t, target, renewal()); !strings.HasPrefix(got, text) || !strings.Contains(got, "namespace: two") {
		t.Errorf("it became:\n%s", got)
	}
}

func TestCredentialsUnderTheUsualNamesFollowTheirRenamedCopy(t *testing.T) {
	for _, keys := range []map[string]string{
		{"AWS_ACCESS_KEY_ID": "S3_KEY"}, {"AWS_ACCESS_KEY_ID": "S3_KEY", "AWS_SECRET_ACCESS_KEY": "S3_SECRET"},
	} {
		target := targetWith(t, secretfile.Dotenv, "AWS_ACCESS_KEY_ID=OLD\nAWS_SECRET_ACCESS_KEY=old-secret\n")
		target.Keys, target.Endpoint = keys, "https://s3.example.com"
		deliver(t, target, secretfile.Credentials{AccessKey: "OLD", SecretKey: "old-secret"})
		got := deliver(t, target, renewal())
		if !strings.Contains(got, "S3_KEY=NEW") || strings.Contains(got, "OLD") || strings.Contains(got, "old-secret") {
			t.Errorf("with %v it became:\n%s", keys, got)
		}
	}
}
