function crunch(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

while (process.cpuUsage().user < 400000) crunch(1000000);
console.log(process.pid);
