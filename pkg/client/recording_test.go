package client_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/internal/wire"
)

const recordingFolder = "../../testdata/rustfs"

// request is what must match for a recorded reply to be given again. An encrypted body stands decrypted, since its
// salt is random.
type request struct {
	Signer string `json:"signer,omitempty"`
	Method string `json:"method"`
	URL    string `json:"url"`
	Sealed bool   `json:"sealed,omitempty"`
	Body   string `json:"body,omitempty"`
}

// exchange is one line of a recording. Reply is text and SealedReply the server's own ciphertext.
type exchange struct {
	request
	Status      int    `json:"status"`
	ContentType string `json:"contentType,omitempty"`
	Reply       string `json:"reply,omitempty"`
	SealedReply []byte `json:"sealedReply,omitempty"`
}

// describe reads a request and leaves it ready to send.
func describe(r *http.Request) (request, error) {
	described := request{Method: r.Method, URL: r.URL.RequestURI()}
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	described.Signer, _, _ = strings.Cut(scope, "/")
	fresh, err := r.GetBody()
	if err != nil {
		return described, err
	}
	body, err := io.ReadAll(fresh)
	for _, secret := range []string{peertest.RootPassword, scenarioSecret} {
		if plain, err := wire.Open(secret, body); err == nil {
			body, described.Sealed = plain, true
			break
		}
	}
	described.Body = string(body)
	return described, err
}

// player answers requests from a recording. Equal requests get their replies in the recorded order, but a read may be
// repeated until the next write, since its reply holds for that long.
type player struct {
	mutex     sync.Mutex
	remaining []exchange
}

func loadRecording(t *testing.T, path string) *player {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recording := &player{}
	for line := range bytes.Lines(content) {
		var next exchange
		if err := json.Unmarshal(line, &next); err != nil {
			t.Fatal(err)
		}
		recording.remaining = append(recording.remaining, next)
	}
	return recording
}

func (p *player) RoundTrip(r *http.Request) (*http.Response, error) {
	asked, err := describe(r)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i := slices.IndexFunc(p.remaining, func(recorded exchange) bool { return recorded.request == asked })
	if i < 0 {
		return nil, fmt.Errorf("real RustFS was never sent %+v", asked)
	}
	found, later := p.remaining[i], p.remaining[i+1:]
	isWrite := func(recorded exchange) bool { return recorded.Method != http.MethodGet }
	next := slices.IndexFunc(later, func(recorded exchange) bool { return isWrite(recorded) || recorded.request == asked })
	switch {
	case isWrite(found):
		p.remaining = later
	case next >= 0 && !isWrite(later[next]):
		p.remaining = slices.Delete(p.remaining, i, i+1)
	}
	return &http.Response{
		StatusCode: found.Status, Header: http.Header{"Content-Type": {found.ContentType}},
		Body: io.NopCloser(bytes.NewReader(append([]byte(found.Reply), found.SealedReply...))),
	}, nil
}
