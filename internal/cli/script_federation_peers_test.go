//go:build peers

package cli_test

import (
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rcadm/rcadm/internal/peertest"
	"github.com/rcadm/rcadm/pkg/policy"
)

func realIssuer(tb testing.TB) issuer {
	provider := peertest.OpenID(tb)
	return issuer{url: provider.Issuer, token: provider.Token, rotate: provider.Rotate}
}

func TestFederationScriptsWithARealProvider(t *testing.T) {
	t.Run("rcadm", func(t *testing.T) { runScripts(t, federationFolder, federated(bundledTarget(), realIssuer)) })
	t.Run("minio", func(t *testing.T) {
		runScripts(t, federationFolder, federated(realTarget(t, policy.MinIO, peertest.MinIO), realIssuer))
	})
	if peertest.Stores()[policy.RustFS] != nil {
		t.Run("rustfs", func(t *testing.T) { runScripts(t, federationFolder, federatedRustFS(t)) })
	}
}

// federatedRustFS adds the command restart. Later releases of RustFS call a provider on loopback only if they
// were started with its address, so each transcript's provider starts first.
func federatedRustFS(t *testing.T) target {
	var issuers, restarts sync.Map
	start := func(tb testing.TB, _ ...string) peertest.Store {
		provider := realIssuer(tb)
		store := peertest.RustFS(tb, "RUSTFS_OUTBOUND_ALLOW_ORIGINS="+provider.url)
		issuers.Store(tb, provider)
		restarts.Store(store.URL, store.Restart)
		return store
	}
	on := federated(realTarget(t, policy.RustFS, start), func(tb testing.TB) issuer {
		provider, _ := issuers.Load(tb)
		return provider.(issuer)
	})
	on.commands["restart"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		restart, _ := restarts.Load(ts.Getenv("URL"))
		restart.(func())()
	}
	return on
}

func TestStockClientsSignInByToken(t *testing.T) {
	peertest.Program(t, "mc")
	peertest.Program(t, "aws")
	runScripts(t, federationFolder+"/clients", federated(bundledTarget(), realIssuer))
}

func TestMinIOConfiguredByItsEnvironment(t *testing.T) {
	start := func(tb testing.TB, _ ...string) peertest.Store {
		return peertest.MinIO(tb, "MINIO_REGION=eu-west-1", "MINIO_IDENTITY_PLUGIN_URL=http://"+peertest.FreeAddress(tb),
			"MINIO_IDENTITY_PLUGIN_ROLE_POLICY=readonly", "MINIO_IDENTITY_PLUGIN_ROLE_ID=fixed", "MINIO_IDENTITY_PLUGIN_AUTH_TOKEN=marker-auth")
	}
	on := federated(realTarget(t, policy.MinIO, start), realIssuer)
	// The runner would make its bucket in another region.
	on.dialect = policy.Bundled
	runScripts(t, federationFolder+"/minio", on)
}
