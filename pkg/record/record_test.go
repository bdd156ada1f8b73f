package record_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/record"
	"github.com/rcadm/rcadm/pkg/server"
	"github.com/rcadm/rcadm/pkg/server/servertest"
	"github.com/rcadm/rcadm/pkg/sts"
)

func signingAs(url string, key aws.Credentials) client.Config {
	return client.Config{Endpoint: url, Credentials: credentials.StaticCredentialsProvider{Value: key}}
}

// status makes a request such as "GET /lake/a", with headers as "Name: value".
func status(t *testing.T, url string, key aws.Credentials, line string, headers ...string) int {
	method, path, _ := strings.Cut(line, " ")
	request := must.Get(http.NewRequestWithContext(t.Context(), method, url+path, nil))(t)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	must.Succeed(t, peertest.Sign(request, nil, key, "s3", time.Now()))
	response, err := peertest.Send(request)
	must.Succeed(t, err)
	defer response.Body.Close()
	must.Get(io.Copy(io.Discard, response.Body))(t)
	return response.StatusCode
}

// userWith makes a user who holds one policy.
func userWith(t *testing.T, admin *client.Client, name string, document *policy.Document) aws.Credentials {
	must.Get(admin.PutPolicy(t.Context(), name, document))(t)
	must.Succeed(t, admin.Writer().PutUser(t.Context(), name, "throwaway-"+name, iam.Enabled))
	must.Succeed(t, admin.Writer().PutPolicies(t.Context(), client.Holder{User: name}, []string{name}))
	return aws.Credentials{AccessKeyID: name, SecretAccessKey: "throwaway-" + name}
}

// newAlice returns a server, and its user who may work in lake/raw.
func newAlice(t *testing.T) (url string, alice aws.Credentials) {
	running := servertest.New(t)
	root := aws.Credentials{AccessKeyID: running.AccessKey, SecretAccessKey: running.SecretKey}
	document := must.Get(policy.Parse([]byte(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::lake/raw/*"},
		{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::lake",
			"Condition": {"StringLike": {"s3:prefix": "raw/*"}}}]}`)))(t)
	return running.URL, userWith(t, must.Get(client.New(signingAs(running.URL, root)))(t), "alice", document)
}

func start(t *testing.T, config client.Config) *record.Recording {
	recording := must.Get(record.Start(t.Context(), config))(t)
	t.Cleanup(func() { must.Succeed(t, recording.Close()) })
	return recording
}

func TestTheServerJudgesEachRequestAsTheCallers(t *testing.T) {
	url, alice := newAlice(t)
	session := must.Get(sts.AssumeRole{Server: signingAs(url, alice)}.Retrieve(t.Context()))(t)
	recording := start(t, signingAs(url, session))
	job := aws.Credentials{AccessKeyID: recording.AccessKey, SecretAccessKey: recording.SecretKey}
	for _, c := range []struct {
		line, header string
		want         int
	}{
		{"GET /lake?prefix=raw%2F", "A: b", 404}, {"GET /lake", "A: b", 403}, {"GET /lake", "A: b", 403},
		{"PUT /lake/raw/a", "X-Amz-Copy-Source: /lake/other/a", 403}, {"PUT /lake?policy", "A: b", 403},
		{"GET /lake?lifecycle", "A: b", 501}, {"GET /minio/admin/v3/list-users", "A: b", 501},
	} {
		if got := status(t, recording.Endpoint, job, c.line, c.header); got != c.want {
			t.Errorf("%s: got %d, want %d", c.line, got, c.want)
		}
	}
	if got := status(t, url, job, "GET /lake/raw/a"); got != http.StatusForbidden {
		t.Errorf("the throw-away key got %d from the server", got)
	}

	report := must.Get(recording.Finish(t.Context()))(t)
	if report.Allowed != 1 || report.Refused != 4 || len(report.Faults) != 2 || len(report.Policy.Statements) != 1 {
		t.Fatalf("%+v", report)
	}
	for i, want := range []string{
		"s3:ListBucket: denied", "s3:GetObject on s3://lake/other/a: denied", "s3:PutBucketPolicy: denied",
	} {
		if !strings.HasPrefix(report.Refusals[i].Reason, want) {
			t.Errorf("got %q, want %q", report.Refusals[i].Reason, want)
		}
	}
}

func TestACopyOfTagsRunsAgainOnTheBundledServer(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>")
	}))
	defer store.Close()
	running := servertest.New(t, func(config *server.Config) {
		key := server.Credentials{AccessKey: "store", SecretKey: "throwaway-store"}
		config.Upstream = &server.Upstream{URL: store.URL, Credentials: key}
	})
	root := signingAs(running.URL, aws.Credentials{AccessKeyID: running.AccessKey, SecretAccessKey: running.SecretKey})
	copies := func(url string, key aws.Credentials) {
		if got := status(t, url, key, "PUT /lake/out/a", "X-Amz-Copy-Source: /lake/in/a"); got != http.StatusOK {
			t.Errorf("%s got %d", key.AccessKeyID, got)
		}
	}
	recording := start(t, root)
	copies(recording.Endpoint, aws.Credentials{AccessKeyID: recording.AccessKey, SecretAccessKey: recording.SecretKey})
	report := must.Get(recording.Finish(t.Context()))(t)
	copies(running.URL, userWith(t, must.Get(client.New(root))(t), "job", report.Policy))
}

func TestAWrongSecretFailsBeforeTheJobRuns(t *testing.T) {
	url, alice := newAlice(t)
	alice.SecretAccessKey += "!"
	_, err := record.Start(t.Context(), signingAs(url, alice))
	if err == nil || iam.AsError(err).Code != iam.WrongSecret {
		t.Error(err)
	}
}

func TestTheJobGetsTheGatewayAndNoSecretOfTheCallers(t *testing.T) {
	url, alice := newAlice(t)
	session := must.Get(sts.AssumeRole{Server: signingAs(url, alice)}.Retrieve(t.Context()))(t)
	for _, caller := range []aws.Credentials{alice, session} {
		recording, secret := start(t, signingAs(url, caller)), caller.SecretAccessKey
		got := recording.Environment([]string{
			"RCADM_SECRET_KEY=" + secret, "RCADM_SECRET_KEY_FILE=/run/secret", "RCADM_ROOT_PASSWORD=other",
			"AWS_SECRET_ACCESS_KEY=" + secret, "AWS_SESSION_TOKEN=" + caller.SessionToken, "AWS_PROFILE=admin",
			"MC_HOST_prod=https://alice:" + secret + "@host", "OPTIONS=--secret=" + secret, "PASSWORD=" + secret,
			"S3_SECRET=" + secret, "S3_KEY=" + caller.AccessKeyID, "USER=" + caller.AccessKeyID, "NO_PROXY=a",
			"RESTIC_REPOSITORY=s3:" + url + "/lake/raw", "S3_URL=" + url, "OTHER_URL=" + url + "0",
			"MC_HOST_here=" + strings.Replace(url, "://", "://alice:"+secret+"@", 1),
		})
		for _, want := range []string{
			"S3_SECRET=" + recording.SecretKey, "S3_KEY=" + recording.AccessKey, "USER=" + caller.AccessKeyID,
			"RESTIC_REPOSITORY=s3:" + recording.Endpoint + "/lake/raw", "S3_URL=" + recording.Endpoint,
			"OTHER_URL=" + url + "0", "no_proxy=a,127.0.0.1",
			"MC_HOST_here=http://" + recording.AccessKey + ":" + recording.SecretKey + "@" +
				strings.TrimPrefix(recording.Endpoint, "http://"),
		} {
			if !slices.Contains(got, want) {
				t.Errorf("%q lacks %s", got, want)
			}
		}
		for _, unwanted := range []string{secret, "TOKEN", "_FILE", "PASSWORD", "PROFILE"} {
			if strings.Contains(strings.Join(got, "\n"), unwanted) {
				t.Errorf("%q holds %s", got, unwanted)
			}
		}
	}
}
