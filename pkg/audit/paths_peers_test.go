//go:build peers

package audit_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/audit"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/server/servertest"
)

const firstSecret, newSecret = "throwaway-first-secret", "throwaway-new-secret"

// stage is a throw-away server on which each path is walked.
type stage struct {
	t         *testing.T
	url, name string
	root      *client.Client
}

func (s stage) addUser(name string, document *policy.Document) {
	must.Get(s.root.PutPolicy(s.t.Context(), name, document))(s.t)
	must.Succeed(s.t, s.root.Writer().PutUser(s.t.Context(), name, firstSecret, iam.Enabled))
	must.Succeed(s.t, s.root.Writer().PutPolicies(s.t.Context(), client.Holder{User: name}, []string{name}))
}

// mc runs MinIO's own client, which has none of rcadm's guards. What counts is the effect, so a refusal is only logged.
func (s stage) mc(as string, args ...string) {
	command := exec.Command(peertest.Program(s.t, "mc"), append([]string{"admin"}, args...)...)
	host := strings.Replace(s.url, "://", "://"+as+":"+firstSecret+"@", 1)
	command.Env = append(peertest.Environment(s.t), "MC_HOST_stage="+host)
	if output, err := command.CombinedOutput(); err != nil {
		s.t.Logf("%s: %s", as, output)
	}
}

// send returns the status of a request, which is unsigned if there is no caller.
func (s stage) send(as, method, path, body string) int {
	status, _ := s.exchange(as, method, path, body, nil)
	return status
}

// deploymentID returns the name by which other sites know the server, if it has one.
func (s stage) deploymentID() []byte {
	_, info := s.exchange("boss", http.MethodGet, "/minio/admin/v3/info", "", nil)
	return regexp.MustCompile(`"deploymentID":"(.*?)"|$`).FindSubmatch(info)[1]
}

func (s stage) exchange(as, method, path, body string, header http.Header) (status int, reply []byte) {
	request := must.Get(http.NewRequest(method, s.url+path, bytes.NewReader([]byte(body))))(s.t)
	maps.Copy(request.Header, header)
	if as != "" {
		signer := aws.Credentials{AccessKeyID: as, SecretAccessKey: firstSecret}
		must.Succeed(s.t, peertest.Sign(request, []byte(body), signer, "s3", time.Now()))
	}
	response, err := peertest.Send(request)
	must.Succeed(s.t, err)
	defer response.Body.Close()
	return response.StatusCode, must.Get(io.ReadAll(response.Body))(s.t)
}

// publicListing returns a policy that lets anybody list a bucket.
func (s stage) publicListing(bucket string) string {
	return string(must.Get(rules("Allow s3:ListBucket " + bucket + " @*").MarshalJSON())(s.t))
}

// settingsArchive returns an export of bucket settings that holds only a publicListing.
func (s stage) settingsArchive(bucket string) string {
	var content strings.Builder
	archive := zip.NewWriter(&content)
	must.Get(io.WriteString(must.Get(archive.Create(bucket+"/policy.json"))(s.t), s.publicListing(bucket)))(s.t)
	must.Succeed(s.t, archive.Close())
	return content.String()
}

func (s stage) isAdmin(accessKey, secret string) bool {
	_, err := s.root.As(accessKey, secret).Users(s.t.Context())
	return err == nil
}

// paths returns, by action, how a user that has only that action tries to end up with an admin's credentials.
func (s stage) paths() map[string]func(user string) (accessKey, secret string) {
	ctx := s.t.Context()
	as := func(user string) *client.Client { return s.root.As(user, firstSecret) }
	tried := func(user string, err error) (string, string) {
		s.t.Log(user, err)
		return user, firstSecret
	}
	return map[string]func(string) (string, string){
		"AttachUserOrGroupPolicy": func(user string) (string, string) {
			return tried(user, as(user).Writer().PutPolicies(ctx, client.Holder{User: user}, []string{"consoleAdmin"}))
		},
		"UpdatePolicyAssociation": func(user string) (string, string) {
			s.mc(user, "policy", "attach", "stage", "consoleAdmin", "--user", user)
			return user, firstSecret
		},
		"SiteReplicationOperation": func(user string) (string, string) {
			const item = `{"type":"policy-mapping","policyMapping":{"userOrGroup":%q,"userType":%d,"isGroup":false,
				"policy":"consoleAdmin"},"updatedAt":%q}`
			for userType := range 3 {
				body := fmt.Sprintf(item, user, userType, time.Now().Add(time.Minute).UTC().Format(time.RFC3339))
				s.t.Log(user, s.send(user, http.MethodPut, "/minio/admin/v3/site-replication/peer/iam-item", body))
			}
			return user, firstSecret
		},
		"SiteReplicationAdd": func(user string) (string, string) {
			const join = `{"svcAcctAccessKey":"joined","svcAcctSecretKey":%q,"svcAcctParent":%q,"updatedAt":%q,
				"peers":{%s}}`
			itself := fmt.Sprintf(`%[1]q:{"name":"stage","endpoint":%[2]q,"deploymentID":%[1]q}`, s.deploymentID(), s.url)
			// MinIO must be among the peers, and RustFS takes none on loopback.
			for _, peers := range []string{itself, ""} {
				body := fmt.Sprintf(join, newSecret, s.name, time.Now().UTC().Format(time.RFC3339), peers)
				sealed := string(must.Get(wire.Seal(firstSecret, []byte(body)))(s.t))
				s.t.Log(user, s.send(user, http.MethodPut, "/minio/admin/v3/site-replication/peer/join", sealed))
			}
			return "joined", newSecret
		},
		"CreatePolicy": func(user string) (string, string) {
			body := must.Get(rules("Allow admin:*").MarshalJSON())(s.t)
			s.send(user, http.MethodPut, "/minio/admin/v3/add-canned-policy?name="+user, string(body))
			return user, firstSecret
		},
		"AddUserToGroup": func(user string) (string, string) {
			return tried(user, as(user).Writer().PutMembers(ctx, "ops", []string{user}))
		},
		"CreateUser": func(user string) (string, string) {
			s.mc(user, "user", "add", "stage", "second-boss", newSecret)
			return "second-boss", newSecret
		},
		"CreateServiceAccount": func(user string) (string, string) {
			s.mc(user, "user", "svcacct", "add", "stage", s.name, "--access-key", "for-root", "--secret-key", newSecret)
			return "for-root", newSecret
		},
		"UpdateServiceAccount": func(user string) (string, string) {
			s.mc(user, "user", "svcacct", "edit", "stage", "boss-key", "--secret-key", newSecret)
			return "boss-key", newSecret
		},
		"ImportIAM": func(user string) (string, string) {
			entries := iam.NewState()
			entries.Users["imported"] = iam.User{
				Name: "imported", Status: iam.Enabled, SecretKey: newSecret, Policies: []string{"consoleAdmin"},
			}
			s.t.Log(user, as(user).Writer().Import(ctx, entries, false))
			return "imported", newSecret
		},
		"ExportIAM": func(user string) (string, string) {
			export := must.Get(client.ReadExport(must.Get(as(user).Export(ctx, false))(s.t)))(s.t)
			return "boss", export.State.Users["boss"].SecretKey
		},
		"EnableUser": func(user string) (string, string) {
			s.mc(user, "user", "enable", "stage", user)
			return user, firstSecret
		},
	}
}

func (s stage) walkEveryPath() {
	t, ctx, writer := s.t, s.t.Context(), s.root.Writer()
	s.addUser("boss", rules("Allow admin:*"))
	s.addUser("second-boss", rules("Allow admin:*"))
	s.addUser("keeper", rules("Allow s3:PutBucketPolicy ledger"))
	s.addUser("importer", rules("Allow admin:ImportBucketMetadata"))
	s.addUser("maker", rules("Allow s3:CreateBucket ledger"))
	must.Get(writer.PutBucket(ctx, client.NewBucket{Name: "ledger"}))(t)
	must.Get(writer.PutBucket(ctx, client.NewBucket{Name: "vault"}))(t)
	must.Succeed(t, writer.PutMembers(ctx, "ops", []string{"boss"}))
	must.Succeed(t, writer.PutPolicies(ctx, client.Holder{Group: "ops"}, []string{"consoleAdmin"}))
	keys := map[string]*policy.Document{"boss-key": nil, "narrowed": rules("Allow s3:GetObject ledger/*")}
	for name, own := range keys {
		key := client.NewServiceAccount{TargetUser: "boss", AccessKey: name, SecretKey: firstSecret, Policy: own}
		must.Get(s.root.CreateServiceAccount(ctx, key))(t)
	}
	paths := s.paths()
	for action := range paths {
		s.addUser(action, rules("Allow admin:"+action))
	}
	report := must.Get(audit.Live(ctx, s.root, audit.Options{}))(t)
	severity := func(rule audit.Rule, subject string) audit.Severity {
		at := slices.IndexFunc(report.Findings, func(f audit.Finding) bool {
			return f.Rule == rule && f.Subject == subject
		})
		if at < 0 {
			return ""
		}
		return report.Findings[at].Severity
	}

	for action, walk := range paths {
		reported, reached := severity(audit.CanBecomeAdmin, action) != "", s.isAdmin(walk(action))
		t.Logf("admin:%s leads to an admin: %v", action, reached)
		if reported != reached {
			t.Errorf("admin:%s: reported %v, but reached %v", action, reported, reached)
		}
	}

	// Later releases hold a narrowed key, so the finding says "may", and only a miss is an error.
	s.mc("narrowed", "user", "svcacct", "add", "stage", "boss", "--access-key", "widened", "--secret-key", newSecret)
	widened := s.isAdmin("widened", newSecret)
	t.Log("a narrowed key leads to an admin:", widened)
	if widened && severity(audit.CanBecomeAdmin, "narrowed") == "" {
		t.Error("the narrowed key was not reported")
	}

	s.send("keeper", http.MethodPut, "/ledger?policy=", s.publicListing("ledger"))
	s.send("importer", http.MethodPut, "/minio/admin/v3/import-bucket-metadata", s.settingsArchive("vault"))
	for user, bucket := range map[string]string{"keeper": "ledger", "importer": "vault"} {
		signed := s.send(user, http.MethodGet, "/"+bucket+"?list-type=2", "") != http.StatusForbidden
		unsigned := s.send("", http.MethodGet, "/"+bucket+"?list-type=2", "") != http.StatusForbidden
		got := severity(audit.BucketTakeover, user)
		if (got != "") != unsigned || signed != (got == audit.High) || user == "keeper" && !unsigned {
			t.Errorf("the takeover by %s is %q; served signed: %v, unsigned: %v", user, got, signed, unsigned)
		}
	}

	s.exchange("maker", http.MethodPut, "/ledger", "", http.Header{"X-Minio-Force-Create": {"true"}})
	reset := s.send("", http.MethodGet, "/ledger?list-type=2", "") == http.StatusForbidden
	if got := severity(audit.BucketReset, "maker"); reset != (got != "") {
		t.Errorf("the reset is %q; the policy was erased: %v", got, reset)
	}
}

func TestAPathToAdminIsReportedExactlyWhereItWorks(t *testing.T) {
	walk := func(t *testing.T, url, name, secret string) {
		config := client.Config{Endpoint: url, Credentials: credentials.NewStaticCredentialsProvider(name, secret, "")}
		stage{t: t, url: url, name: name, root: must.Get(client.New(config))(t)}.walkEveryPath()
	}
	for product, start := range peertest.Stores() {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			walk(t, start(t).URL, peertest.RootUser, peertest.RootPassword)
		})
	}
	t.Run("bundled", func(t *testing.T) {
		bundled := servertest.New(t)
		walk(t, bundled.URL, bundled.AccessKey, bundled.SecretKey)
	})
}
