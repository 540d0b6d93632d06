package redisproxy

import "net"

// port stands for one server. It is closed while that server is down, because a
// refused connection is what makes Cluster libraries look for a new master.
// Its server's lock guards it.
type port struct {
	ports  *ports
	server string
	accept func(net.Listener)

	number   uint16       // 0 until the server is first named to a client
	listener net.Listener // nil while closed
}

// open keeps the number, unless another process has taken it meanwhile.
func (p *port) open() (err error) {
	if p.listener != nil {
		return nil
	}
	if p.number != 0 {
		if p.listener, err = p.ports.open(p.number); err != nil {
			p.release()
			p.number = 0
		}
	}
	if p.number == 0 {
		if p.listener, p.number, err = p.ports.take(p.server); err != nil {
			return err
		}
	}
	p.accept(p.listener)
	return nil
}

func (p *port) close() {
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
}

func (p *port) release() {
	p.close()
	p.ports.release(p.number)
}
