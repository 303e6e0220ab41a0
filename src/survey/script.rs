//! A short way to write a trace out in Rust.

use crate::trace::{
    Argument, Command, Data, Enqueue, Function, HostUse, Id, Ids, KernelOrigin, MemFlags, Op, Place, Pointer,
    Step, Trace, TransferCall,
};

#[derive(Default)]
pub struct Script {
    pub trace: Trace,
    /// Who takes the steps that are added.
    pub actor: Id,
    defined: u32,
}

impl Script {
    pub fn step(&mut self, op: Op) {
        self.trace.steps.push(Step { by: self.actor, op });
    }

    pub fn fresh_id(&mut self) -> Id {
        self.defined += 1;
        Id(Id::FIRST.0 + self.defined - 1)
    }

    pub fn define(&mut self, op: impl FnOnce(Id) -> Op) -> Id {
        let id = self.fresh_id();
        self.step(op(id));
        id
    }

    pub fn queue(&mut self, out_of_order: bool) -> Id {
        self.define(|id| Op::Queue {
            id,
            context: Id::CONTEXT,
            device: 0,
            out_of_order,
            profiling: false,
            with_properties: false,
        })
    }

    pub fn host(&mut self, size: u32, data: Data) -> Id {
        self.define(|id| Op::Host { id, size, data })
    }

    /// Host memory with noise that no other block has.
    pub fn noise(&mut self, size: u32) -> Id {
        self.host(size, Data::Noise(self.defined))
    }

    pub fn buffer(&mut self, size: u32, flags: MemFlags) -> Id {
        self.define(|id| Op::Buffer { id, context: Id::CONTEXT, size, flags, host: None })
    }

    /// The flags and the pointer that copy from host memory at creation.
    pub fn copying(memory: Id) -> (MemFlags, Option<Pointer>) {
        (
            MemFlags { host_ptr: Some(HostUse::Copy), ..MemFlags::default() },
            Some(Pointer { memory, offset: 0 }),
        )
    }

    pub fn buffer_of(&mut self, size: u32, data: Data) -> Id {
        let (flags, host) = Script::copying(self.host(size, data));
        self.define(|id| Op::Buffer { id, context: Id::CONTEXT, size, flags, host })
    }

    pub fn gate(&mut self) -> Id {
        self.define(|id| Op::UserEvent { id, context: Id::CONTEXT })
    }

    pub fn open(&mut self, event: Id) {
        self.step(Op::SetEvent { event, status: 0 });
    }

    pub fn kernel(&mut self, function: Function, arguments: &[Argument]) -> Id {
        let kernel = self.define(|id| Op::Kernel { id, function, origin: KernelOrigin::New });
        (0..).zip(arguments).for_each(|(index, &value)| self.step(Op::SetArg { kernel, index, value }));
        kernel
    }

    /// Gives the command's event.
    pub fn enqueue(&mut self, queue: Id, command: Command, wait: &[Id]) -> Id {
        self.define(|event| {
            Op::Enqueue(Enqueue {
                queue,
                command,
                blocking: false,
                wait: Ids::from_slice(wait),
                event: Some(event),
            })
        })
    }

    pub fn wait(&mut self, event: Id) {
        self.step(Op::Wait(Ids::from_slice(&[event])));
    }

    pub fn check(&mut self, memory: Id) {
        self.step(Op::Check { memory, part: None });
    }

    /// A read of a whole buffer into new host memory, which the epilogue checks.
    pub fn read_all(&mut self, buffer: Id, size: u32) -> Command {
        Command::linear(TransferCall::ReadBuffer, Place::at(buffer, 0), Place::at(self.noise(size), 0), size)
    }
}
