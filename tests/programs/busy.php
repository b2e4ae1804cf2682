<?php
function crunch($rounds) {
    $sum = 0;
    for ($i = 0; $i < $rounds; $i++) $sum = ($sum * 31 + $i) & 0xffff;
    return $sum;
}

for ($turn = 0; $turn < 100; $turn++) crunch(1000000);
echo getmypid(), "\n";
