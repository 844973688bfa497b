Engine.__init__: ['#1 detectors', '#2 topology', '#3 drain', '#4 source', '#5 ignore', detectors, '[detectors]',
  drain, '[drain]', ignore, '[ignore]', source, '[source]', topology, '[topology]']
Engine.coverage: []
Engine.excuse: ['#1 device', device]
Engine.finish: []
Engine.restore: ['#1 checkpoint', checkpoint]
Engine.set_topology: ['#1 topology', topology]
Engine.step: ['#1 reports', '#2 now', now, reports]
LiveFabric.__init__: ['#1 simulation', '#2 collectors', '#3 credentials', clock, '[clock]', collectors,
  credentials, '[credentials]', on_report, '[on_report]', simulation, sleep, '[sleep]', streamed, '[streamed]']
LiveFabric.run: ['#1 duration_s', duration_s, '[duration_s]']
LiveFabric.step: []
Simulation.__init__: ['#1 fabric', '#2 workload', '#3 seed', '#4 interval_s', '#5 start', fabric, '[fabric]',
  interval_s, '[interval_s]', nuisances, '[nuisances]', priority, '[priority]', quirks, '[quirks]', seed,
  '[seed]', start, '[start]', without, '[without]', workload, '[workload]']
Simulation.clear: ['#1 fault', fault, '[fault]']
Simulation.inject: ['#1 name', '#2 device', '#3 port', after_s, '[after_s]', device, '[device]', for_s,
  '[for_s]', name, port, '[port]', severity, '[severity]']
Simulation.step: []
