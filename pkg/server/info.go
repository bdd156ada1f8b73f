package server

import (
	"net/http"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server/internal/sigv4"
)

const healthOperation = "health"

func isHealthCheck(r *http.Request) bool {
	switch r.URL.Path {
	case "/minio/health/live", "/minio/health/ready", "/minio/health/cluster", "/minio/health/cluster/read":
	case "/health", "/health/live", "/health/ready":
		// A signed request is for a bucket of that name.
		if sigv4.Signed(r) {
			return false
		}
	default:
		return false
	}
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

// serveHealth answers as RustFS does. MinIO's clients look only at the status.
func (s *Server) serveHealth(c *call) error {
	c.origin.Operation = healthOperation
	health := struct {
		Status  string `json:"status"`
		Ready   bool   `json:"ready"`
		Service string `json:"service"`
		Version string `json:"version"`
	}{"ok", true, "rcadm", s.config.Version}
	status := http.StatusOK
	if s.authority.Ready(c.ctx) != nil {
		health.Status, health.Ready = "degraded", false
		path := c.request.URL.Path
		if path != "/health/live" && path != "/minio/health/live" {
			status = http.StatusServiceUnavailable
		}
	}
	body, err := wire.Encode(health)
	c.respond(status, "application/json", body)
	return err
}

func (s *Server) accountInfo(c *call) error {
	text, err := s.authority.IdentityPolicy(c.caller).MarshalJSON()
	if err != nil {
		return err
	}
	var signIn wire.SessionClaims
	if c.caller.Type == iam.TypeSession && c.caller.Federation != nil {
		signIn.Claims = c.caller.Federation.Claims
	}
	if c.protocol == wire.MinIOAdmin {
		return reply(c, wire.AccountInfo{MinIOName: c.caller.User, Policy: text, SessionClaims: signIn}, false)
	}
	return reply(c, struct {
		Name    string     `json:"account_name"`
		Policy  string     `json:"policy"`
		Buckets []struct{} `json:"buckets"`
		wire.SessionClaims
	}{c.caller.User, string(text), []struct{}{}, signIn}, false)
}

func (s *Server) authorizeServerInfo(c *call) error {
	return s.authority.Authorize(c.caller, iam.Request{Action: "admin:ServerInfo"})
}

func (s *Server) serverInfo(c *call) error {
	if err := s.authorizeServerInfo(c); err != nil {
		return err
	}
	type node struct {
		State    string `json:"state"`
		Endpoint string `json:"endpoint"`
		Uptime   int64  `json:"uptime"`
		Version  string `json:"version"`
	}
	type cluster struct {
		Mode    string `json:"mode"`
		Servers []node `json:"servers"`
	}
	uptime := int64(time.Since(s.started) / time.Second)
	info := cluster{"online", []node{{"online", c.request.Host, uptime, s.config.Version}}}
	if c.protocol == wire.MinIOAdmin {
		return reply(c, info, false)
	}
	return reply(c, map[string]cluster{"info": info}, false)
}

// capabilities tells rc which of its commands will work. It runs several only if they are advertised here.
func (s *Server) capabilities(c *call) error {
	if err := s.authorizeServerInfo(c); err != nil {
		return err
	}
	type status struct {
		State string `json:"state"`
	}
	type capability struct {
		Name   string `json:"name"`
		Status status `json:"status"`
	}
	unsupported := status{"unsupported"}
	snapshot := struct {
		Summary        map[string]status `json:"summary"`
		Advertised     []capability      `json:"advertised"`
		SnapshotPath   string            `json:"cluster_snapshot_path"`
		TopologyStatus status            `json:"topology_status"`
	}{Summary: map[string]status{}, TopologyStatus: unsupported}
	features := []string{
		"observability", "userspace_profiling", "memory_sampling", "platform", "topology", "cluster_snapshot",
	}
	for _, name := range features {
		snapshot.Summary[name] = unsupported
	}
	for _, name := range []string{"policy-attach", "policy-detach", "policy-entities", "access-keys-bulk"} {
		snapshot.Advertised = append(snapshot.Advertised, capability{"admin.iam." + name, status{"supported"}})
	}
	return reply(c, snapshot, false)
}
