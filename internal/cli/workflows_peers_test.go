//go:build peers

package cli_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/policy"
)

func TestActionlintAcceptsTheExampleWorkflow(t *testing.T) {
	lint := exec.Command(peertest.Program(t, "actionlint"), workflowFolder+"/github/identity.yml")
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func realTokenService(t *testing.T) *tokenService {
	provider := peertest.OpenID(t)
	return serveTokens(t, provider.Issuer, func(subject, audience string) string {
		token, err := provider.Token("storage", fmt.Sprintf(`{"sub": %q, "aud": %q}`, subject, audience), time.Hour)
		if err != nil {
			t.Error(err)
		}
		return token
	})
}

func storeRoot(t *testing.T, store peertest.Store) (root job, endpoint string) {
	endpoint = "RCADM_ENDPOINT=" + store.URL
	root = newJob(t, endpoint, "RCADM_ACCESS_KEY="+peertest.RootUser, "RCADM_SECRET_KEY="+peertest.RootPassword)
	root.run(t, 0, "rcadm ready --wait 2m")
	return root, endpoint
}

func TestTheExampleWorkflowsRunOnRealStores(t *testing.T) {
	for _, system := range ciSystems() {
		role := system.name + "-plan," + system.name + "-apply"
		t.Run(system.name+" on minio", func(t *testing.T) {
			service := realTokenService(t)
			root, endpoint := storeRoot(t, peertest.MinIO(t))
			root.run(t, 0, system.setupScript(t, service))
			root.run(t, 0, "rcadm oidc set "+system.name+" --restart --client-id rcadm --role-policy "+role+
				" --config-url "+service.issuer)
			for _, other := range ciSystems() {
				if other.name != system.name {
					root.run(t, 6, other.setupScript(t, service))
					root.run(t, 5, "rcadm policy info "+other.name+"-plan")
				}
			}
			pipeline{ciSystem: system, service: service, endpoint: endpoint, makesKeys: true}.exercise(t, root)
		})
		if peertest.Stores()[policy.RustFS] == nil {
			continue
		}
		t.Run(system.name+" on rustfs", func(t *testing.T) {
			service := realTokenService(t)
			// RustFS takes a provider on loopback only from its environment, so the script's last command is refused.
			root, endpoint := storeRoot(t, peertest.RustFS(t,
				"RUSTFS_OUTBOUND_ALLOW_ORIGINS="+service.issuer,
				"RUSTFS_IDENTITY_OPENID_CONFIG_URL="+service.issuer,
				"RUSTFS_IDENTITY_OPENID_CLIENT_ID=rcadm", "RUSTFS_IDENTITY_OPENID_ROLE_POLICY="+role))
			root.run(t, 0, system.setupScript(t, service)+" || rcadm policy info "+system.name+"-apply")
			pipeline{ciSystem: system, service: service, endpoint: endpoint, showsProviders: true}.exercise(t, root)
		})
	}
}
