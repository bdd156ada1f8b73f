//go:build unix

package cli_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.yaml.in/yaml/v3"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/internal/wire"
)

const workflowFolder = projectRoot + "/examples/ci"

// ciSystem is how one system would run the example for it.
type ciSystem struct {
	name string
	// review, main and stranger are the subjects of a pull request, of the main branch and of another repository.
	review, main, stranger string
	// load returns the scripts of one of the example's jobs, and the variables that the system gives them.
	load func(t *testing.T, service *tokenService, name, subject string) (scripts, variables []string)
	// plan and audit are the files that those jobs leave for people to read.
	plan, audit string
}

func ciSystems() []ciSystem {
	return []ciSystem{{
		name: "github", load: loadGitHubJob, plan: "comment", audit: "summary",
		review: "repo:acme/storage:pull_request", main: "repo:acme/storage:ref:refs/heads/main",
		stranger: "repo:acme/storage-fork:ref:refs/heads/main",
	}, {
		name: "gitlab", load: loadGitLabJob, plan: "plan.md", audit: "audit.html",
		review:   "project_path:acme/storage:ref_type:branch:ref:main-fix",
		main:     "project_path:acme/storage:ref_type:branch:ref:main",
		stranger: "project_path:acme/storage-fork:ref_type:branch:ref:main",
	}}
}

func readWorkflow[T any](t *testing.T, name string) (workflow T) {
	if err := yaml.Unmarshal(must.Get(os.ReadFile(filepath.Join(workflowFolder, name)))(t), &workflow); err != nil {
		t.Fatal(err)
	}
	return workflow
}

func loadGitHubJob(t *testing.T, service *tokenService, name, subject string) (scripts, variables []string) {
	type step struct {
		Run string
		Env map[string]string
	}
	workflow := readWorkflow[struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []step }
	}](t, "github/identity.yml")
	for _, step := range workflow.Jobs[name].Steps {
		maps.Copy(workflow.Env, step.Env)
		if step.Run != "" && !strings.HasPrefix(step.Run, "go install ") {
			scripts = append(scripts, step.Run)
		}
	}
	for variable, value := range workflow.Env {
		variables = append(variables, variable+"="+value)
	}
	return scripts, slices.Concat(variables, service.variables(subject), []string{"GITHUB_STEP_SUMMARY=summary"})
}

func loadGitLabJob(t *testing.T, service *tokenService, name, subject string) (scripts, variables []string) {
	type section struct {
		Script   []string
		IDTokens map[string]struct{ Aud string } `yaml:"id_tokens"`
	}
	sections := readWorkflow[struct {
		Stages []string
		Others map[string]section `yaml:",inline"`
	}](t, "gitlab/gitlab-ci.yml").Others
	for variable, token := range sections["default"].IDTokens {
		variables = append(variables, variable+"="+service.token(subject, token.Aud))
	}
	variables = append(variables, "CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD^")
	// GitLab runs a job's lines in one shell.
	return []string{strings.Join(sections[name].Script, "\n")}, variables
}

// standIns replace the two programs that would reach beyond this machine. Each keeps the file that it is given.
const standIns = `
gh() { while [ "$1" != --body-file ]; do shift; done; cp "$2" comment; }
kubectl() { cp "$3" delivered; }
`

// pipeline is a repository whose CI system a server trusts.
type pipeline struct {
	ciSystem
	service  *tokenService
	endpoint string
	// makesKeys is true where somebody other than root may make a key for a user.
	makesKeys bool
	// showsProviders says that a pull request may read the OpenID providers.
	showsProviders bool
	// manifest and accepted are the repository's two files.
	manifest, accepted string
	// earlier is the manifest before the last commit, if there was one.
	earlier string
}

// checkout returns a fresh runner's job with the repository's manifest, and the job's scripts.
func (p pipeline) checkout(t *testing.T, name, subject string) (job, []string) {
	scripts, variables := p.load(t, p.service, name, subject)
	runner := newJob(t, append(variables, p.endpoint, "TMPDIR="+t.TempDir())...)
	for _, manifest := range []string{p.earlier, p.manifest} {
		if manifest != "" {
			must.Succeed(t, os.WriteFile(filepath.Join(runner.folder, "identity.yaml"), []byte(manifest), 0o600))
		}
		runner.run(t, 0, "git init -q; git add .; git -c user.name=ci -c user.email=ci commit -qm change --allow-empty")
	}
	must.Succeed(t, os.WriteFile(filepath.Join(runner.folder, "accepted.yaml"), []byte(p.accepted), 0o600))
	return runner, scripts
}

func (p pipeline) pass(t *testing.T, name, subject string) job {
	t.Helper()
	runner, scripts := p.checkout(t, name, subject)
	for _, script := range scripts {
		runner.run(t, 0, standIns+script)
	}
	return runner
}

func (p pipeline) refuse(t *testing.T, name, subject string) {
	t.Helper()
	runner, scripts := p.checkout(t, name, subject)
	runner.run(t, 4, standIns+strings.Join(scripts, "\n"))
}

// failDelivery runs the job that applies while the cluster is down.
func (p pipeline) failDelivery(t *testing.T) {
	t.Helper()
	runner, scripts := p.checkout(t, "apply", p.main)
	runner.run(t, 1, "kubectl() { false; }\n"+strings.Join(scripts, "\n"))
}

// refuseOwnKey has a job ask for a key that would outlive it.
func (p pipeline) refuseOwnKey(t *testing.T, subject string) {
	t.Helper()
	runner := newJob(t, p.endpoint, "RCADM_TOKEN="+p.service.token(subject, "rcadm"))
	runner.run(t, 4, "rcadm sts web-identity -- rcadm service-account create --out key.json")
}

// refuseHeader has a job name the subject of main in a request header, which MinIO reads in place of the claim.
func (p pipeline) refuseHeader(t *testing.T, subject string) {
	t.Helper()
	runner := newJob(t, p.endpoint, "RCADM_TOKEN="+p.service.token(subject, "rcadm"))
	runner.run(t, 0, "rcadm sts web-identity --out session.json")
	var session struct{ AccessKey, SecretKey, SessionToken string }
	must.Succeed(t, json.Unmarshal([]byte(runner.read(t, "session.json")), &session))
	credentials := aws.Credentials{
		AccessKeyID: session.AccessKey, SecretAccessKey: session.SecretKey, SessionToken: session.SessionToken,
	}
	_, server, _ := strings.Cut(p.endpoint, "=")
	refuse := func(method, route string, payload []byte, values []string) {
		address := server + "/minio/admin/v3/" + route + "?sub=" + url.QueryEscape(p.main)
		request := must.Get(http.NewRequestWithContext(t.Context(), method, address, bytes.NewReader(payload)))(t)
		request.Header["Sub"] = values
		request.Close = true // A PUT is not sent again if MinIO has closed the connection since the last one.
		must.Succeed(t, peertest.Sign(request, payload, credentials, "s3", time.Now()))
		response, err := http.DefaultClient.Do(request)
		must.Succeed(t, err)
		defer response.Body.Close()
		body := must.Get(io.ReadAll(response.Body))(t)
		if !strings.Contains(string(body), "AccessDenied") {
			t.Errorf("%s with the header %q got %s from %s", subject, values, response.Status, route)
		}
	}
	newKey := must.Get(wire.Seal(session.SecretKey, []byte("{}")))(t)
	for _, values := range [][]string{{p.main}, {p.main, subject}} {
		refuse(http.MethodGet, "export-iam", nil, values)
		refuse(http.MethodPut, "add-service-account", newKey, values)
	}
}

// deliveredKey checks that the Secret which a job handed to kubectl signs in, and returns its access key.
func (p pipeline) deliveredKey(t *testing.T, runner job) string {
	t.Helper()
	var secret struct {
		StringData map[string]string `yaml:"stringData"`
	}
	must.Succeed(t, yaml.Unmarshal([]byte(runner.read(t, "delivered")), &secret))
	accessKey := secret.StringData["AWS_ACCESS_KEY_ID"]
	application := newJob(t, p.endpoint,
		"RCADM_ACCESS_KEY="+accessKey, "RCADM_SECRET_KEY="+secret.StringData["AWS_SECRET_ACCESS_KEY"])
	application.run(t, 0, `test "$(rcadm whoami --jq .user)" = invoices`)
	return accessKey
}

// reviewExport plans a manifest that has the CI system's own provider in it.
func (p pipeline) reviewExport(t *testing.T, root job) {
	root.run(t, 0, "rcadm export > exported.yaml && grep -q '^oidc:' exported.yaml")
	p.manifest = root.read(t, "exported.yaml")
	p.earlier = p.manifest
	if plan := p.pass(t, "plan", p.review).read(t, p.plan); strings.Contains(plan, "not compared") == p.showsProviders {
		t.Errorf("the plan is wrong about whether it saw the providers:\n%s", plan)
	}
	if p.showsProviders {
		return // That server has its provider from the environment, so a plan refuses to change it.
	}
	p.manifest = strings.Replace(p.manifest, "clientId: rcadm", "clientId: other", 1)
	if plan := p.pass(t, "plan", p.review).read(t, p.plan); !strings.Contains(plan, "at its new address or client") {
		t.Errorf("the plan hides that the role would admit others:\n%s", plan)
	}
}

// exercise takes the example from a pull request to a renewal. root must have run setup.sh.
func (p pipeline) exercise(t *testing.T, root job) {
	example := "/identity-rustfs.yaml"
	if p.makesKeys {
		example = "/identity.yaml"
	}
	p.manifest = string(must.Get(os.ReadFile(workflowFolder + example))(t))
	gain := regexp.MustCompile(`(?s)Gains.*user .invoices.*write.* on ledger`)
	if plan := p.pass(t, "plan", p.review).read(t, p.plan); !gain.MatchString(plan) {
		t.Errorf("the plan shows no gain:\n%s", plan)
	}
	p.refuse(t, "apply", p.review)
	p.refuse(t, "plan", p.stranger)
	p.refuse(t, "apply", p.stranger)
	p.refuseHeader(t, p.review)
	p.refuseHeader(t, p.stranger)
	p.refuseOwnKey(t, p.review)
	p.refuseOwnKey(t, p.stranger)
	root.run(t, 5, "rcadm user info invoices")
	p.reviewExport(t, root)

	renamed := p
	renamed.manifest = strings.Replace(p.manifest, "billing}", "billing, keys: {AWS_ACCESS_KEY_ID: id}}", 1)
	renamed.failDelivery(t)
	p.failDelivery(t)
	firstRun := p.pass(t, "apply", p.main)
	first := p.deliveredKey(t, firstRun)
	p.pass(t, "apply", p.main).run(t, 0, "test ! -e delivered")
	p.earlier = p.manifest
	if plan := p.pass(t, "plan", p.review).read(t, p.plan); gain.MatchString(plan) {
		t.Errorf("the plan of an applied manifest shows a gain:\n%s", plan)
	}
	moved := p
	moved.manifest = strings.Replace(p.manifest, "namespace: billing", "namespace: sandbox", 1)
	if plan := moved.pass(t, "plan", p.review).read(t, p.plan); !strings.Contains(plan, "secret is now written") {
		t.Errorf("the plan hides that a secret would go to another namespace:\n%s", plan)
	}
	if p.makesKeys {
		p.manifest = strings.NewReplacer("90d", "200d", "30d", "100d").Replace(p.manifest)
		// A key that never reached the cluster must not count as the renewal.
		p.failDelivery(t)
		p.deliveredKey(t, firstRun)
		if p.deliveredKey(t, p.pass(t, "apply", p.main)) == first {
			t.Error("a key that was due was not renewed")
		}
		// A given secret is written by every run, and its key is in use.
		given := p
		given.manifest = strings.NewReplacer("expiry: 200d", "accessKey: in-use", "app:", "given:",
			"renewBefore: 100d", "secret: {file: '"+filepath.Join(root.folder, "secret")+"'}").Replace(p.manifest)
		root.run(t, 0, "echo a-given-secret > secret")
		delivered := given.pass(t, "apply", p.main)
		given.failDelivery(t)
		given.deliveredKey(t, delivered)
	} else {
		withKey := p
		withKey.manifest = string(must.Get(os.ReadFile(workflowFolder + "/identity.yaml"))(t))
		withKey.manifest = strings.ReplaceAll(withKey.manifest, "invoices", "receipts")
		if plan := withKey.pass(t, "plan", p.review).read(t, p.plan); !strings.Contains(plan, "only root may") {
			t.Errorf("the plan does not foresee the refusal:\n%s", plan)
		}
		withKey.refuse(t, "apply", p.main)
		root.run(t, 5, "rcadm user info receipts")
	}

	root.run(t, 0, `role=$(rcadm audit --jq '.findings[] | select(.type == "role" and .rule == "admin").subject')
		rcadm audit accept admin "$role" --reason "CI applies identity.yaml" --accepted accepted.yaml`)
	p.accepted = root.read(t, "accepted.yaml")
	if report := p.pass(t, "audit", p.main).read(t, p.audit); !strings.Contains(report, "invoices") {
		t.Errorf("the audit leaves out the application:\n%s", report)
	}
	root.run(t, 0, "rcadm bucket anonymous ledger write")
	runner, scripts := p.checkout(t, "audit", p.main)
	runner.run(t, 8, strings.Join(scripts, "\n"))
}

func (s ciSystem) setupScript(t *testing.T, service *tokenService) string {
	script := must.Get(filepath.Abs(workflowFolder + "/setup.sh"))(t)
	return "sh '" + script + "' " + s.name + " acme/storage " + service.issuer
}

func TestTheExampleWorkflowsRun(t *testing.T) {
	for _, system := range ciSystems() {
		t.Run(system.name, func(t *testing.T) {
			service := startTokenService(t)
			root, endpoint := rootJob(t)
			setup := system.setupScript(t, service)
			root.run(t, 0, setup)
			root.run(t, 0, setup)
			root.run(t, 6, strings.Replace(setup, "acme/storage", "acme/site", 1))
			root.run(t, 6, system.setupScript(t, startTokenService(t)))
			pipeline{ciSystem: system, service: service, endpoint: endpoint}.exercise(t, root)
		})
	}
}
